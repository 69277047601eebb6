def build(rng):
    level = Level()
    level.straight(rng.uniform(20.0, 40.0))
    level.bend(rng.uniform(-30.0, 30.0), 40.0)
    return level
