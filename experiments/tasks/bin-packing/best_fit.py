def priority(item: int, free: int) -> float:
    return -free


def choose(item: int, rooms: list[int]) -> int:
    """`rooms` are the different amounts of free room that can take the item, a new bin last."""
    return max(rooms, key=lambda free: priority(item, free))
