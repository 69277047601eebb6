"""A disc among rectangles. `coevo.environments.navigation.gym` holds the gymnasium side.

The fork server imports this package, so it stays empty.
"""
