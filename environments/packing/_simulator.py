"""The trusted side of a rollout: it hands out the items, checks that each fits where it is put, and counts the bins."""

from collections.abc import Mapping, Sequence

from coevo.records import Outcome
from coevo.sandbox import GARBLED

from ..levels.scale import Scale
from ._instance import Instance
from ._packer import Arrivals, pack_numbers, unpack_numbers

REGRET = Scale(-100.0, 100.0)  # it is symmetric, so that the designer's payoff is the regret itself
_BEHIND = "used more bins than the offline packing"
_LEVEL = "used no more bins than the offline packing"


class Simulator:
    """A `coevo.sandbox` simulator for a batch of instances. An outcome's `actions` are the bins that were chosen."""

    def __init__(self, instances: Sequence[Instance]) -> None:
        self.outcomes: dict[int, Outcome] = {}
        self.live = list(range(len(instances)))
        self._instances = instances
        self._rooms = [[instance.capacity] * len(instance.items) for instance in instances]
        self._chosen: list[list[int]] = [[] for _ in instances]
        self._next_items = [instance.items[0] for instance in instances]

    def observer(self) -> Arrivals:
        return Arrivals([(instance.capacity, len(instance.items)) for instance in self._instances])

    def message(self) -> bytes:
        return pack_numbers(self._next_items)

    def step(self, actions: Sequence[int], faults: Mapping[int, str]) -> None:
        for episode, place in zip(self.live, actions, strict=True):
            rooms = self._rooms[episode]
            item = self._next_items[episode]
            if episode in faults or place >= len(rooms) or rooms[place] < item:
                self._end(episode, faults.get(episode, GARBLED))
                continue
            rooms[place] -= item
            chosen = self._chosen[episode]
            chosen.append(place)
            if len(chosen) == len(rooms):
                self._end(episode, fault=None)
            else:
                self._next_items[episode] = self._instances[episode].items[len(chosen)]
        if len(self.live) + len(self.outcomes) > len(self._instances):
            self.live = [episode for episode in self.live if episode not in self.outcomes]

    def _end(self, episode: int, fault: str | None) -> None:
        self._next_items[episode] = 0
        chosen = self._chosen[episode]
        actions = pack_numbers(chosen)
        if fault is not None:
            self.outcomes[episode] = Outcome(REGRET.lowest, len(chosen), fault, fault=True, actions=actions)
            return
        offline = self._instances[episode].offline
        payoff = max(REGRET.lowest, 100 * (offline - len(set(chosen))) / offline)
        self.outcomes[episode] = Outcome(payoff, len(chosen), _BEHIND if payoff < 0 else _LEVEL, actions=actions)


def bins_of(instance: Instance, outcome: Outcome, steps: int | None = None) -> list[list[int]]:
    """The items in each bin that is in use after that many steps or at the end, in the order that they were opened."""
    bins: dict[int, list[int]] = {}
    for item, place in zip(instance.items[:steps], unpack_numbers(outcome.actions), strict=False):
        bins.setdefault(place, []).append(item)
    return list(bins.values())


def bins_used(instance: Instance, outcome: Outcome) -> int:
    """After a fault, each item that is left takes a bin of its own."""
    return len(set(unpack_numbers(outcome.actions))) + len(instance.items) - outcome.steps
