"""Walks until it meets a wall, and then keeps a wall on its left."""

WALKABLE = (1, 3, 8)  # empty, floor and goal
is_following = False
last_action = None


def act(obs):
    global is_following, last_action
    kinds = obs["image"][:, :, 0]
    middle = len(kinds) // 2
    left_is_open = kinds[middle - 1, -1] in WALKABLE
    is_following = is_following or not left_is_open
    if is_following and left_is_open and last_action == FORWARD:  # the wall has ended, so go round its corner
        last_action = LEFT
    elif kinds[middle, -2] in WALKABLE:
        last_action = FORWARD
    else:
        last_action = RIGHT
    return last_action
