"""Selection, as ask and tell. A strategy knows nothing of how programs are made or measured."""
