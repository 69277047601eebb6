def act(obs):
    (x, y), (goal_x, goal_y) = obs["position"], obs["goal"]
    distance = ((goal_x - x) ** 2 + (goal_y - y) ** 2) ** 0.5 or 1.0
    return (goal_x - x) / distance, (goal_y - y) / distance
