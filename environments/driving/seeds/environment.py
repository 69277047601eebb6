def build(rng):
    level = Level()
    avenue(level, rng, 0)
    return level
