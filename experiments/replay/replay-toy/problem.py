"""The paper gives the reward. The integers' range and the three further terms are ours."""

from collections.abc import Sequence


class Toy:
    tokens = range(6)
    length = 5
    rewards = (-5, 10)

    def score(self, programs: Sequence[tuple[int, tuple[int, ...]]], *_: object) -> list[dict[str, float]]:
        return [
            {
                "reward": 10 - abs(sum(numbers) - 15),
                "passed": sum(numbers) == 15,
                "efficiency": numbers.count(0) / self.length,  # few steps
                "compliance": sum(numbers) <= 15,  # within the allowance
                "scalability": 1 - max(numbers) / 5,  # with room to grow
            }
            for _, numbers in programs
        ]
