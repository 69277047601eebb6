memory = Memory()


def act(obs):
    here = memory.look(obs)
    return FORWARD
