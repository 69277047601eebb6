"""A file in, validated settings out."""
