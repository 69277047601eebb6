history = History()


def priority(item, bins):
    rating = history.rate(item, bins)
    return rating.scores()
