"""A run on disk: its store, its journal, its records, and the `Run` that reads them."""
