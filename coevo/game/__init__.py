"""Co-evolution: the search, run for each side in turn against the other's equilibrium mixture.

`__init__.pyi` lists the public names, which load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
