"""Instances and packings as text for prompts, and as pictures for people."""

from collections.abc import Sequence

import numpy as np

from coevo.records import Outcome

from ..levels.batch import Picture
from ._instance import Instance
from ._packer import unpack_numbers
from ._simulator import bins_of

_LAST_ITEMS = 8  # of an episode, that a prompt shows
_WIDTH = 320  # pixels
_HEIGHT = 200
_BARS = 40  # of a histogram
_PAPER = (245, 245, 245)
_BLUE = (0, 114, 178)
_WASTE = (230, 159, 0)


def instance_text(instance: Instance) -> str:
    about = f"{len(instance.items)} items for bins of {instance.capacity}"
    return f"{about}. Items by size: {_histogram(instance.items, instance.capacity)}."


def packing_text(instance: Instance, outcome: Outcome) -> str:
    """The last choices of an episode, and what the bins look like at its end."""
    rooms = [instance.capacity] * len(instance.items)
    lines = []
    for step, (item, place) in enumerate(zip(instance.items, unpack_numbers(outcome.actions), strict=False)):
        if step >= outcome.steps - _LAST_ITEMS:
            lines.append(f"step {step}: item {item} -> a bin with room {rooms[place]}")
        rooms[place] -= item
    if outcome.fault:
        return "\n".join([*lines, f"step {outcome.steps}: item {instance.items[outcome.steps]}. {outcome.reason}"])
    left = [room for room in rooms if room < instance.capacity]
    ending = f"It used {len(left)} bins, and the offline packing {instance.offline}. {left.count(0)} are full."
    others = _histogram([room for room in left if room], instance.capacity)
    return "\n".join([*lines, f"{ending} The others by their room: {others or 'none'}."])


def instance_picture(instance: Instance) -> Picture:
    """A histogram of the sizes, from 0 on the left to the capacity on the right."""
    sizes = np.bincount(instance.items, minlength=instance.capacity + 1)[1:]
    # The mean over each bar's sizes, since the bars do not all cover as many.
    heights = np.array([part.mean() for part in np.array_split(sizes, min(_BARS, len(sizes)))])
    return _bars(0.9 * heights / heights.max(), _WIDTH, _PAPER)


def packing_picture(instance: Instance, outcome: Outcome, steps: int) -> Picture:
    """The bins in use after that many steps, the fullest first, with their unused room in another colour."""
    fills = sorted((sum(items) / instance.capacity for items in bins_of(instance, outcome, steps)), reverse=True)
    final_count = max(instance.offline, len(bins_of(instance, outcome)))
    return _bars(np.array(fills), round(_WIDTH * len(fills) / final_count), _WASTE)


def _bars(heights: np.ndarray, width: int, above: tuple[int, int, int]) -> Picture:
    picture = np.full((_HEIGHT, _WIDTH, 3), _PAPER, np.uint8)
    if width:
        columns = heights[np.arange(width) * len(heights) // width]
        is_filled = np.linspace(1, 0, _HEIGHT, endpoint=False)[:, None] <= columns
        picture[:, :width] = np.where(is_filled[..., None], _BLUE, above)
    return picture


def _histogram(values: Sequence[int], capacity: int) -> str:
    width = -(-capacity // 20)
    counts = np.bincount((np.array(values, int) - 1) // width)
    return ", ".join(f"{at * width + 1}-{(at + 1) * width}: {count}" for at, count in enumerate(counts) if count)
