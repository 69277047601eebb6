"""The command that starts one of coevo's modules in a process of its own."""

import os
import sys

_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def python_command(module: str) -> tuple[list[str], dict[str, str]]:
    """How to run a module so that it can import whatever this process can.

    Args:
        module: The module's dotted name.

    Returns:
        The words of the command, and the environment variables to set for it.
    """
    path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100 (links stay as they are)
    command = [sys.executable, "-P", "-m", module]
    variables = {"PYTHONPATH": path, "PYTHONHASHSEED": "0", **_ONE_THREAD}
    return command, variables
