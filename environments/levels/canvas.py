"""Drawing in a world's own units, with y upward and points as complex numbers."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from .batch import Picture

_FINER = 2  # drawn this much larger and then shrunk, which smooths the edges


class Canvas:
    """A picture of a rectangle of the world. Colours are given as PIL takes them.

    Args:
        low: The lower left corner.
        high: The upper right corner.
        pixels: The length of the picture's longer side.
        colour: The background.
    """

    def __init__(self, low: complex, high: complex, pixels: int, colour: str) -> None:
        span = high - low
        self._scale = _FINER * pixels / max(span.real, span.imag)
        self._upper_left = complex(low.real, high.imag)
        width, height = (_FINER * max(1, round(side * self._scale / _FINER)) for side in (span.real, span.imag))
        self._image = Image.new("RGB", (width, height), colour)
        self._pen = ImageDraw.Draw(self._image)

    def polygon(self, points: Iterable[complex], colour: str) -> None:
        self._pen.polygon(self._pixels(points), colour)

    def box(self, centre: complex, direction: complex, length: float, width: float, colour: str) -> None:
        """A rectangle whose length lies along `direction`, a complex number of modulus 1."""
        corners = (complex(x * length, y * width) / 2 for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1)))
        self.polygon((centre + direction * corner for corner in corners), colour)

    def disc(self, centre: complex, radius: float, colour: str) -> None:
        self._pen.ellipse(self._pixels([centre - radius * (1 - 1j), centre + radius * (1 - 1j)]), colour)

    def line(self, points: Iterable[complex], width: float, colour: str) -> None:
        self._pen.line(self._pixels(points), colour, max(1, round(width * self._scale)), "curve")

    def text(self, corner: complex, words: str, pixels: int, colour: str) -> None:
        """Write words that are `pixels` high, with their upper left corner at `corner`."""
        self._pen.text(self._pixels([corner])[0], words, colour, font_size=_FINER * pixels)

    def picture(self) -> Picture:
        return np.array(self._image.reduce(_FINER))

    def _pixels(self, points: Iterable[complex]) -> list[tuple[float, float]]:
        scaled = ((point - self._upper_left) * self._scale for point in points)
        return [(point.real, -point.imag) for point in scaled]
