"""Running generated code, which never shares a process with what scores it.

Workers, which are trusted, ask a fork server for confined children. Each module's docstring says where it runs.

`__init__.pyi` lists the public names, which load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
