"""OpenSpiel's bots for repeated rock-paper-scissors, as one side of a batch."""

import ctypes
from collections.abc import Sequence
from typing import Any

from ._loading import pyspiel

_STATE_BYTES = 128  # of the C library's usual generator
_libc = ctypes.CDLL(None)
_libc.initstate.argtypes = [ctypes.c_uint, ctypes.c_void_p, ctypes.c_size_t]
_libc.setstate.argtypes = [ctypes.c_void_p]
_libc.initstate.restype = _libc.setstate.restype = ctypes.c_void_p


def bot_names() -> list[str]:
    """All 43."""
    return sorted(pyspiel().roshambo_bot_names())


class Bots:
    """A `Seat`. They are OpenSpiel's own code, and run in this process.

    All bots draw from the C library's `random`, which is one stream for the whole process. Each match gets a state of
    its own for that, or its outcome would depend on those that were played before it and beside it.

    Args:
        game: The `pyspiel.Game`.
        names: A bot's, for each match.
        seeds: Likewise.
    """

    def __init__(self, game: Any, names: Sequence[str], seeds: Sequence[int]) -> None:
        spiel = pyspiel()
        throws = max(game.max_game_length(), spiel.ROSHAMBO_NUM_THROWS)  # told of fewer, greenberg overruns its arrays
        self._states = [game.new_initial_state() for _ in names]
        self._generators = [ctypes.create_string_buffer(_STATE_BYTES) for _ in names]
        self._bots = []
        for name, seed, generator in zip(names, seeds, self._generators, strict=True):
            outer = _libc.initstate(seed % 2**32, generator, _STATE_BYTES)
            try:
                self._bots.append(spiel.make_roshambo_bot(0, name, throws))
            finally:
                _libc.setstate(outer)

    def act(self, pairs: bytes, live: Sequence[int], strict: bool) -> tuple[bytes, dict[int, str]]:
        for state, pair in zip(self._states, pairs, strict=False):  # there are none before the first throw
            state.apply_actions(divmod(pair, 3))
        throws = bytearray()
        outer = _libc.setstate(self._generators[0])
        try:
            for bot, state, generator in zip(self._bots, self._states, self._generators, strict=True):
                _libc.setstate(generator)
                throws.append(bot.step(state))
        finally:
            _libc.setstate(outer)
        return bytes(throws), {}

    def close(self) -> None:
        pass
