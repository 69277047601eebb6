def act(obs):
    position, angle, velocity, spin = obs
    return [3.0 * angle + 0.4 * spin + 0.1 * velocity + 0.05 * position]
