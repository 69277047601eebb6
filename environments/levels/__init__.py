"""What the domains have in common. The fork server imports this package, so it stays empty."""
