def act(obs):
    return drive(obs, 9)
