import numpy as np


def priority(item, bins):
    return np.zeros(len(bins))
