def bid(coins: int, their_coins: int, lead: int, turns_left: int) -> float:
    return coins / 3 if lead < -1 or turns_left < 4 else 1
