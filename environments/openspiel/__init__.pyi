from ._adapters import as_bot, as_policy

__all__ = ["as_bot", "as_policy"]
