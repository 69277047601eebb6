"""The shipped skill on five run seeds, by elitist search, by NSGA-II and in the game, as promotion then scores it."""

import tempfile
from pathlib import Path

import coevo

BARE = {"output.figures": False, "output.report": False}
WAYS = {
    "elitist": ("experiment.toml", {"task.retests": 0}),
    "nsga2": ("experiment.toml", {"task.retests": 0, "search.strategy": "nsga2"}),
    "game": ("game.toml", {}),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        coevo.new(folder := Path(scratch, "skill"), from_="skill")
        print("way      seed  held out: live  champion  verdict    seconds")
        for way, (file, settings) in WAYS.items():
            for seed in range(5):
                run = coevo.run(
                    folder / file, Path(scratch, way, str(seed)), seed=seed, set=BARE | settings, quiet=True
                )
                result = coevo.promote(run, dry_run=True, quiet=True)
                first = next(iter(result["held_out"].values()), None)
                live, champion = (f"{first[side]['value']:.2f}" if first else "-" for side in ("live", "champion"))
                print(f"{way:9}{seed:<6}{live:16}{champion:10}{result['status']:11}{run.seconds:.0f}", flush=True)
