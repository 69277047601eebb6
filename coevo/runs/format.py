"""A run's state, as rows in one SQLite file. It holds no pickles and no generator state. See docs/run-format.md."""

FILE_NAME = "run.sqlite"
VERSION = 1
APPLICATION_ID = int.from_bytes(b"COEV")
# What every run has from the start.
FACTS = {
    **dict.fromkeys(("settings", "packages", "sandbox", "origins"), dict),
    **dict.fromkeys(("files", "inherited", "held_out"), list),
    **dict.fromkeys(("experiment", "version", "status"), str),
}
