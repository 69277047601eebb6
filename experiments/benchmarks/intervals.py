"""How often `coevo compare`'s 95% intervals hold the truth, and how often its test finds a difference that is not."""

import numpy as np
from coevo.analysis.statistics import improvement, interval, p_value
from scipy import stats

TRIALS = 1000
SHAPES = {"normal": stats.norm(), "uniform": stats.uniform(), "exponential": stats.expon()}


def main() -> None:
    rng = np.random.default_rng(0)
    print("seeds  interval                     " + "  ".join(f"{name:11}" for name in SHAPES))
    for count in (3, 4, 5, 10, 20):
        rows: dict[str, list[float]] = {}
        for shape in SHAPES.values():
            truth = float(shape.ppf(np.linspace(0.25, 0.75, 100_001)).mean())
            samples = shape.rvs((TRIALS, 2, count), random_state=rng)
            for name, expand in (("IQM", True), ("IQM, plain percentiles", False)):
                bounds = np.array([interval(first, expand) for first, _ in samples])
                rows.setdefault(name, []).append(np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1])))
            shift = shape.std()
            chance = float(shape.cdf(shape.ppf(np.linspace(0, 1, 100_001)[1:-1]) + shift).mean())
            bounds = np.array([improvement(first + shift, second)[1:] for first, second in samples])
            rows.setdefault("improvement", []).append(np.mean((bounds[:, 0] <= chance) & (chance <= bounds[:, 1])))
            rows.setdefault("false alarms", []).append(np.mean([p_value(*pair) < 0.05 for pair in samples]))
        for name, shares in rows.items():
            print(f"{count:<7}{name:29}" + "  ".join(f"{share:<11.1%}" for share in shares), flush=True)


if __name__ == "__main__":
    main()
