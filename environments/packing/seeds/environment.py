def build(rng):
    level = Level(100)
    uniform(level, rng, 0, 100, 5)
    return level
