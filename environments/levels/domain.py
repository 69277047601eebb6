"""What every domain of levels has."""

from coevo.game.domain import WITNESSES, Admission, Episode, Play

__all__ = ["WITNESSES", "Admission", "Episode", "Levels", "Play"]


class Levels:
    """The base of the domains in which generators of levels play against policies."""
