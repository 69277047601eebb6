def bid(coins: int, their_coins: int, lead: int, turns_left: int) -> float:
    return coins / turns_left
