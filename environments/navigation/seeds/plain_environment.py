def build(rng):
    level = Level(12, 12)
    level.set_start(1.0, rng.uniform(1.0, 11.0))
    level.set_goal(11.0, rng.uniform(1.0, 11.0))
    return level
