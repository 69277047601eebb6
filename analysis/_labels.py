"""Names and colours that the figures share."""

import math

import coevo

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#BBBBBB"  # from Okabe and Ito's colour-blind safe palette


def short_names(run: coevo.Run) -> dict[str, str]:
    """P3 is the policy that joined the archive in round 3, E0 the seed environment, and W3 the witness of E3."""
    names: dict[str, str] = {}
    for game in run.history:
        for id in {*game["policies"], *game["environments"]} - names.keys():
            program = run.program(id)
            names[id] = f"{'W' if program['operator'] == 'witness' else program['role'][0].upper()}{game['round']}"
    return names


def caption(run: coevo.Run) -> str:
    settings = run.settings
    names = [model["name"] for model in (settings["model"], *settings["model"]["ensemble"])]
    models = " + ".join(dict.fromkeys(name.rpartition("/")[2] for name in names if name != "offline")) or "no LLM"
    what = settings["game"]["method"] if "game" in settings else run.experiment
    return plain(f"{what}, seed {settings['seed']}, {models}")


def plain(text: str) -> str:
    """Text that matplotlib does not take for mathematics."""
    return text.replace("$", r"\$")


def drawable(value: float | None) -> float:
    """Matplotlib overflows near the largest float, which evaluators use as a penalty."""
    return math.nan if value is None else max(-1e150, min(value, 1e150))
