def act(obs):
    x, y = obs["route"][0]
    return 0.35 * y, 0.5 * (9.0 - obs["speed"]), 0.0
