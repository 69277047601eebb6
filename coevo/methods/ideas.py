"""EvoMem: what worked in earlier runs on related tasks goes into the prompt."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from coevo.methods.memory import IDEA
from coevo.methods.memory.words import words
from coevo.methods.remembering import Remembering
from coevo.protocols import Order
from coevo.records import Row


class Ideas(Remembering):
    """Every prompt gets the ideas that best fit its task and its parent, weighted by what they have gained."""

    name = "ideas"
    kind = IDEA
    operators = ("ideas",)

    @cached_property
    def _weights(self) -> NDArray[np.float64]:
        """For each idea. It is 0 for an unrelated task's, and for one whose every use was invalid."""
        related = self.recollection.relatedness >= self.memory.related
        return np.where(related, np.maximum(1 + 2 * self.recollection.gains, 0), 0)

    def look_up(self, orders: Sequence[Order]) -> list[Row]:
        known = self.recollection
        picks = []
        for order in orders:
            likeness = known.relatedness + known.cosines(words(self.context_of(order), 32))
            picks.append({"cards": known.best((likeness + 1e-9) * self._weights, self.memory.count)})
        return picks
