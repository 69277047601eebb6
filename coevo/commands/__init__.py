"""A file for each command, with the function that `coevo` exports under its name. `cli` is the command line."""
