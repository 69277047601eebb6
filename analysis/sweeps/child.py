"""The `coevo` command as a sweep starts it. It stops when its standard input closes, however the sweep ended."""

import os
import runpy
import signal
import threading


def _stop_with_the_sweep() -> None:
    os.read(0, 1)  # the sweep writes nothing, so this returns only when its end of the pipe is gone
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_the_sweep, daemon=True).start()
    runpy.run_module("coevo", run_name="__main__")
