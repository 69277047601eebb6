def act(obs):
    return to_goal(obs)
