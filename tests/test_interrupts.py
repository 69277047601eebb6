import signal
import subprocess
import sys

import pytest

PROGRAM = """
import contextlib, signal, time
from coevo.commands.cli.interrupts import insistent_interrupts

class Dropping:
    def __del__(self):
        signal.raise_signal({number})

try:
    with insistent_interrupts():
        try:
            {dropped}
            time.sleep(60)
        finally:
            time.sleep(0.6)
            print("cleaned up")
except KeyboardInterrupt:
    print("stopped")
time.sleep(0.6)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("dropped", ["Dropping()", "with contextlib.suppress(BaseException): Dropping.__del__(None)"])
def test_dropped_interrupt_is_raised_again_and_clean_up_finishes(number, dropped):
    program = PROGRAM.format(number=int(number), dropped=dropped)
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["cleaned up", "stopped"]
