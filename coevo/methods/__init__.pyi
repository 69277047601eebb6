from .registry import METHODS

__all__ = ["METHODS"]
