"""Running generated code, which never shares a process with what scores it.

Trusted side: `workers`, `cage`, `inputs`, `cluster`, `client`, `rollouts`, `sharing`, `memoryless`, `cores`, `proxy`,
`shell`, `trial`, `watching`. Fork server: `server`, `confinement`, `syscalls`, `supervisor`, `listener`. Confined side:
`host`, `guest`, `namespace`, `tracer`, `faults`. Any side: `channel`, `values`, `usage`.

`__init__.pyi` lists the public names, which load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
