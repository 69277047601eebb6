"""Operators that need no model: blind and typed edits of syntax trees."""
