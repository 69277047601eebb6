def act(obs: list[float]) -> int:
    position, velocity, angle, spin = obs
    lean = angle + 0.0 * spin + 0.0 * velocity + 0.0 * position
    return int(lean > 0)
