"""Operators that ask a model: prompts, replies and patches."""
