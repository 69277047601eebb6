"""An urban route with traffic. `coevo.environments.driving.gym` holds the gymnasium side.

The fork server imports this package, so it stays empty.
"""
