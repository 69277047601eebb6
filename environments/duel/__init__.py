"""A game of the user's own, in one function."""
