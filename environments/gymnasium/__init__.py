"""The user's own gymnasium environment, whose code or parameters the designer rewrites.

The fork server imports this package, so it stays empty.
"""
