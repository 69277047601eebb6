"""Published ways to make search learn, a file each, on the public seams alone. docs/methods.md has their sources.

`__init__.pyi` lists the public names, which load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
