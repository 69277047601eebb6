"""What runs pass on to later runs, in one SQLite file. See docs/memory.md."""

IDEA, TACTIC = "idea", "tactic"
