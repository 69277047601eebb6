def build(rng):
    level = Level(12, 12)
    place_ends(level, rng)
    return level
