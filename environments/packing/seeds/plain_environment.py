def build(rng):
    level = Level(100)
    level.add(rng.integers(1, 101, 500))
    return level
