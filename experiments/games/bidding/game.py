"""Two players bid for seven turns, and pay what they bid. The higher bid pushes a marker one step its way."""

from typing import Any

COINS = 30
TURNS = 7
GOAL = 3  # steps from the middle; reaching it ends the game


def play(a: Any, b: Any, seed: int) -> float:
    """How many steps `a` is ahead at the end."""
    coins_a = coins_b = COINS
    lead = 0
    for turns_left in range(TURNS, 0, -1):
        bid_a = paid(a.bid(coins_a, coins_b, lead, turns_left), coins_a)
        bid_b = paid(b.bid(coins_b, coins_a, -lead, turns_left), coins_b)
        coins_a -= bid_a
        coins_b -= bid_b
        lead += (bid_a > bid_b) - (bid_a < bid_b)
        if abs(lead) == GOAL:
            break
    return lead


def paid(bid: float, coins: int) -> int:
    """A bid in whole coins, from none to all that are left. Whatever is not a number raises here, and forfeits."""
    return max(0, min(int(bid), coins))
