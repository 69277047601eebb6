# EVOLVE-BLOCK-START
def approximate(x: float) -> float:
    return 0.5 * x


# EVOLVE-BLOCK-END
