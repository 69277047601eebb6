"""OpenSpiel's two-player zero-sum games, between programs. docs/openspiel.md is the guide.

`__init__.pyi` lists the public names. They load on first use, since the fork server imports this package.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
