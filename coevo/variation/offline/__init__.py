"""Operators that need no model.

A task's programs get blind edits (`blind.py`), by language: `python_edits.py`, `text_edits.py` and `folders.py`.
A domain that gives its programs helpers gets edits that call them (`typed.py`, with `grammar.py`).
"""
