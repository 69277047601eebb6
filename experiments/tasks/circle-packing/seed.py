import math


# EVOLVE-BLOCK-START
def centre(index: int) -> tuple[float, float]:
    row = index // 6
    column = index % 6
    return 0.1 + 0.16 * column, 0.1 + 0.2 * row


def pack() -> list[tuple[float, float, float]]:
    centres = [centre(index) for index in range(26)]
    circles = []
    for x, y in centres:
        nearest = sorted(math.dist((x, y), other) for other in centres)[1]
        circles.append((x, y, 0.999 * min(x, y, 1 - x, 1 - y, nearest / 2)))
    return circles


# EVOLVE-BLOCK-END
