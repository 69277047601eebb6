"""OpenSpiel's best bot under our scoring. Lanctot et al. (arXiv 2303.03196) give it a population return of 288."""

from statistics import fmean

from coevo.game import DomainSpec
from coevo.search import student_interval

GAME = "repeated_game(stage_game=matrix_rps(),num_repetitions=1000)"
MATCHES = 20  # against each bot
PUBLISHED = 288


def main() -> None:
    domain = DomainSpec("openspiel", options={"game": GAME}).load()
    seeds = range(MATCHES)
    greenberg = domain.outside("greenberg", seeds, None)
    payoffs = {
        name: [outcome.payoff for outcome in domain.play(greenberg, domain.outside(name, seeds, None), seeds)]
        for name in domain.held_out
    }
    figures = domain.figures({name: fmean(against) for name, against in payoffs.items()})
    interval = student_interval([fmean(by_seed) for by_seed in zip(*payoffs.values(), strict=True)])
    print(", ".join(f"{name} {value:.1f}" for name, value in figures.items()))
    print(f"95% interval of the return: {interval['low']:.1f} to {interval['high']:.1f}")
    print(f"{figures['population_return'] / PUBLISHED - 1:+.1%} from the published {PUBLISHED}")


if __name__ == "__main__":
    main()
