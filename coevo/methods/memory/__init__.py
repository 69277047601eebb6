"""What runs pass on to later runs, in one SQLite file. See docs/memory.md."""

# The kinds of card.
IDEA = "idea"
TACTIC = "tactic"
