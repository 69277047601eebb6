"""The policy's side of a rollout, inside the confined child: observations in, actions out."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _rules as rules

KEYS = ("image", "position", "direction", "carrying", "target")
# The row, x, y, the new cell there, and the object carried. NOTHING for a cell means that the row's episode has ended.
CHANGE = struct.Struct("IBBHB")
_ACTIONS = bytes(rules.Action)
_PIXELS = rules.image(np.arange(rules.VISIBLE_BITS + 1, dtype=np.uint16))  # by cell


class Observer:
    """Keeps its own copy of each level up to date, so that a step's message is a few bytes an episode.

    A message is a count of changes, the changes, and then a column each of the live episodes' x, y and direction.
    """

    def __init__(self, grids: Sequence[NDArray[np.uint16]], targets: Sequence[int]) -> None:
        # Boxes are emptied here, on the trusted side: a policy can read its own process's memory.
        self._shapes = [grid.shape for grid in grids]
        self._pixels = bytearray(rules.image(np.concatenate([grid.ravel() for grid in grids])).tobytes())
        self._live = list(range(len(grids)))
        self._images: Any = None  # by row; views of `_pixels`, which are made after unpickling
        self._targets = [rules.decode(target)[:2] for target in targets]
        self._carrying = [(0, 0)] * len(targets)

    def __call__(self, message: bytes) -> tuple[list[int], list[dict[str, Any]]]:
        if self._images is None:
            self._images = self._split_pixels()
        start = 4 + CHANGE.size * int.from_bytes(message[:4])
        if start > 4:
            self._apply(message[4:start])
        count = len(self._live)
        xs = message[start : start + count]
        ys = message[start + count : -count]
        directions = message[-count:]
        images = self._images
        # Copies, since the policy may keep an image or write on it. Images of one shape are copied in one go.
        copies = map(np.ndarray.copy, images) if isinstance(images, list) else images.copy()
        return self._live, [
            {"image": image, "position": (x, y), "direction": direction, "carrying": carrying, "target": target}
            for carrying, target, x, y, direction, image in zip(
                self._carrying, self._targets, xs, ys, directions, copies, strict=False
            )
        ]

    def _split_pixels(self) -> Any:
        """One array of all the images if they have one shape, else a list of them."""
        pixels = np.frombuffer(self._pixels, np.uint8)
        if len(set(self._shapes)) == 1:
            return pixels.reshape(-1, *self._shapes[0], 3)
        images = []
        start = 0
        for width, height in self._shapes:
            end = start + width * height * 3
            images.append(pixels[start:end].reshape(width, height, 3))
            start = end
        return images

    def _apply(self, changes: bytes) -> None:
        ended = set()
        for row, x, y, cell, held in CHANGE.iter_unpack(changes):
            if cell:
                self._images[row][x, y] = rules.decode(cell)[:3]
                self._carrying[row] = rules.decode(held)[:2]
            else:
                ended.add(row)
        if ended:
            self._keep_rows([row for row in range(len(self._live)) if row not in ended])

    def _keep_rows(self, rows: list[int]) -> None:
        images = self._images
        self._images = [images[row] for row in rows] if isinstance(images, list) else images[rows]
        self._live = [self._live[row] for row in rows]
        self._carrying = [self._carrying[row] for row in rows]
        self._targets = [self._targets[row] for row in rows]


class WindowObserver:
    """For a view of that size. A message has a row for each live episode: its index, its direction, and the cells."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __call__(self, message: bytes) -> tuple[list[int], list[dict[str, Any]]]:
        size = self._size
        table = np.frombuffer(message, np.uint32).reshape(-1, 2 + size * size)
        images = _PIXELS.take(table[:, 2:], axis=0).reshape(-1, size, size, 3)
        views = zip(images, table[:, 1].tolist(), strict=True)
        return table[:, 0].tolist(), [{"image": image, "direction": direction} for image, direction in views]


def pack_actions(actions: list[Any]) -> bytes:
    """A byte for each action. Raises TypeError or ValueError if one is illegal."""
    packed = bytes(actions)
    if packed.translate(None, _ACTIONS):  # something is left once the legal bytes are deleted
        raise ValueError("not an action")
    return packed


def unpack_actions(packed: bytes) -> Any:
    """An array of the actions. They come from the child, so they are checked again."""
    if packed.translate(None, _ACTIONS):
        raise ValueError("not an action")
    return np.frombuffer(packed, np.uint8)
