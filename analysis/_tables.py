"""A comparison as tables: for a terminal, Markdown or LaTeX."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from rich.cells import cell_len

from coevo import BadInput

from ._text import Row, visible

Cells = list[list[str]]  # the first row is the heading
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {sign: "\\" + sign for sign in "&%$#_{}"}
_LATEX_ROWS = 36  # a table cannot break across pages


def tabulate(comparison: Row, format: str = "text") -> str:
    """What `coevo.compare` returned, as `text`, `markdown` or `latex` (which needs the package booktabs)."""
    if format not in _FORMATS:
        raise BadInput(f"format must be one of {', '.join(_FORMATS)}, not {format!r}")
    escape, table = _FORMATS[format]
    spend, reference = comparison["spend"], comparison["reference"]
    opening = f"{comparison['caption']}, at {spend['amount']:,.10g} {spend['unit']}."
    if reference:
        opening += f" Reference point: {', '.join(f'{name} {value:.6g}' for name, value in reference.items())}."
    meanings = [
        f"{name}: {metric['meaning']}{' (lower is better)' * (metric['direction'] == 'min')}."
        for name, metric in comparison["metrics"].items()
    ]

    def lines(texts: Sequence[str]) -> str:
        return ("\n" if format == "text" else "\n\n").join(escape(visible(text)) for text in texts)

    # A LaTeX table floats away from the text around it, so its caption must say all.
    told = " ".join([".", opening, *meanings]) * (format == "latex")
    tables = [
        table(escape(visible(title + told)), [[escape(visible(cell)) for cell in row] for row in cells])
        for title, cells in _tables(comparison)
    ]
    if format == "latex":
        remarks = [r"Needs \usepackage{booktabs}. With graphicx too, wide tables shrink to fit.", *comparison["notes"]]
        return "\n\n".join(["\n".join(f"% {visible(remark)}" for remark in remarks), *tables])
    return "\n\n".join(filter(None, [lines([opening, *meanings]), *tables, lines(comparison["notes"])]))


def _tables(comparison: Row) -> Iterator[tuple[str, Cells]]:
    names, runs = list(comparison["metrics"]), comparison["runs"]
    digits = {name: _digits([run["metrics"][name] for run in runs]) for name in names}

    def estimate(middle: float, row: Row, format: str) -> str:
        spread = "" if row["low"] is None else f" [{row['low']:{format}}, {row['high']:{format}}]"
        return f"{middle:{format}}{spread}"

    summaries = [
        [
            row["setting"],
            str(row["seeds"]),
            *(estimate(own["iqm"], own, digits[n]) for n, own in row["metrics"].items()),
        ]
        for row in comparison["settings"]
    ]
    yield "Interquartile mean over seeds, with its 95% interval", [["setting", "seeds", *names], *summaries]
    if pairs := [
        [
            *map(pair.get, ("metric", "first", "second")),
            estimate(pair["probability_of_improvement"], pair, ".2f"),
            f"{pair['p']:.2g}",
            pair["verdict"],
        ]
        for pair in comparison["pairs"]
    ]:
        title = "Probability of improvement: that a run of the first beats a run of the second"
        yield title, [["metric", "first", "second", "probability", "p (Holm)", "verdict"], *pairs]
    if comparison["cross_play"] and len(runs) > 1:
        yield "Cross-play: meta-policies (rows) on other runs' environments (columns)", _cross_play(comparison)
    each = [[run["setting"], str(run["seed"]), *(f"{run['metrics'][n]:{digits[n]}}" for n in names)] for run in runs]
    yield "Each seed", [["setting", "seed", *names], *each]


def _cross_play(comparison: Row) -> Cells:
    labels = [run["setting"] for run in comparison["runs"]]
    cells: dict[tuple[str, str], list[float]] = {}
    for row, successes in enumerate(comparison["cross_play"]):
        for column, success in enumerate(successes):
            if row != column and success is not None:
                cells.setdefault((labels[row], labels[column]), []).append(success)
    order = list(dict.fromkeys(labels))
    body = [[a, *(f"{fmean(cells[a, b]):.3f}" if (a, b) in cells else "-" for b in order)] for a in order]
    return [["setting", *order], *body]


def _digits(values: Sequence[float]) -> str:
    """A format that tells them apart, however close they lie."""
    size, spread = max(map(abs, values)), max(values) / 2 - min(values) / 2
    if not size:
        return ".3f"
    leading = math.floor(math.log10(size))
    last = max(leading - 11, min(leading - 3 + (leading < 0), math.floor(math.log10(spread or size)) - 1))
    return f".{max(0, -last)}f" if -4 < leading < 7 else f".{leading - last}e"


def _text(title: str, cells: Cells) -> str:
    widths = [max(map(cell_len, column)) + 2 for column in zip(*cells, strict=True)]
    rows = ("".join(c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True)) for row in cells)
    return "\n".join([title, *map(str.rstrip, rows)])


def _markdown(title: str, cells: Cells) -> str:
    heading, *body = (f"| {' | '.join(row)} |" for row in cells)
    return "\n".join([f"**{title}**", "", heading, "|" + "---|" * len(cells[0]), *body])


def _latex(title: str, cells: Cells) -> str:
    heading, *body = (" & ".join(row) + r" \\" for row in cells)
    sides = "".join(
        "r" if all(re.match(r"[-\d]", cell) for cell in own) else "l" for _, *own in zip(*cells, strict=True)
    )
    lines = []
    for first in range(0, len(body), _LATEX_ROWS):
        label = rf"\label{{tab:{re.split('[ :]', title)[0].lower()}}}"
        lines += [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{Continued. {title}}}" if first else rf"\caption{{{title}}}{label}",
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{sides}}}",
            *(r"\toprule", heading, r"\midrule", *body[first : first + _LATEX_ROWS], r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines)


_FORMATS: dict[str, tuple[Callable[[str], str], Callable[[str, Cells], str]]] = {
    "text": (str, _text),
    "markdown": (lambda text: re.sub(r"[\\`*|<>&$~#]|\](?=[(:\[])|(?<!\w)_|_(?![^\W_])", r"\\\g<0>", text), _markdown),
    "latex": (lambda text: text.translate(str.maketrans(_LATEX)), _latex),
}
