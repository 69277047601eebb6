"""Drawing in a world's own units, with y upward and points as complex numbers."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from .batch import Picture

_FINER = 2  # drawn this much larger and then shrunk, which smooths the edges


class Canvas:
    """Shows the box from `low` to `high`, with `pixels` on its longer side."""

    def __init__(self, low: complex, high: complex, pixels: int, colour: str) -> None:
        span = high - low
        self._scale, self._corner = _FINER * pixels / max(span.real, span.imag), complex(low.real, high.imag)
        size = [_FINER * max(1, round(side * self._scale / _FINER)) for side in (span.real, span.imag)]
        self._image = Image.new("RGB", (size[0], size[1]), colour)
        self._pen = ImageDraw.Draw(self._image)

    def polygon(self, points: Iterable[complex], colour: str) -> None:
        self._pen.polygon(self._pixels(points), colour)

    def box(self, centre: complex, direction: complex, length: float, width: float, colour: str) -> None:
        corners = (complex(x * length, y * width) / 2 for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1)))
        self.polygon((centre + direction * corner for corner in corners), colour)

    def disc(self, centre: complex, radius: float, colour: str) -> None:
        self._pen.ellipse(self._pixels([centre - radius * (1 - 1j), centre + radius * (1 - 1j)]), colour)

    def line(self, points: Iterable[complex], width: float, colour: str) -> None:
        self._pen.line(self._pixels(points), colour, max(1, round(width * self._scale)), "curve")

    def text(self, corner: complex, words: str, pixels: int, colour: str) -> None:
        """From its upper left corner."""
        self._pen.text(self._pixels([corner])[0], words, colour, font_size=_FINER * pixels)

    def picture(self) -> Picture:
        return np.array(self._image.reduce(_FINER))

    def _pixels(self, points: Iterable[complex]) -> list[tuple[float, float]]:
        return [(z.real, -z.imag) for z in ((point - self._corner) * self._scale for point in points)]
