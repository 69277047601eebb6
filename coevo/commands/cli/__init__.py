"""The command line. Results go to standard output, progress and errors to standard error.

`entry` starts it. `running`, `results`, `comparing` and `installation` define the commands, and `run_summary` and
`layouts` print their results. Whatever needs numpy or pydantic is imported inside a command, so that `--help` is quick.
"""

from coevo.commands.cli.entry import commands, main

__all__ = ["commands", "main"]
