def act(obs):
    left = obs["route"][0][1]
    return 0.35 * left, 0.5 * (9.0 - obs["speed"]), 0.0
