"""Tables with their introduction and notes, written as plain text, Markdown or LaTeX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from .text import visible

_MARKDOWN_SIGNS = re.compile(
    r"[\\`*|<>&$~#]"
    r"|\](?=[(:\[])"  # a bracket that would make a link
    r"|(?<!\w)_|_(?![^\W_])"  # an underscore, unless it is inside a word
)
_LATEX_SIGNS = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        **{sign: "\\" + sign for sign in "&%$#_{}"},
    }
)
_LATEX_ROWS = 36  # a table cannot break across pages


@dataclass(frozen=True)
class Table:
    """A title, the columns' headings, and rows of text."""

    title: str
    heading: list[str]
    rows: list[list[str]]

    def escaped(self, escape: Callable[[str], str]) -> "Table":
        """The table with `escape` applied to all its text."""
        rows = [list(map(escape, row)) for row in self.rows]
        return Table(escape(self.title), list(map(escape, self.heading)), rows)


def _as_text(introduction: Sequence[str], tables: Sequence[Table], notes: Sequence[str]) -> str:
    blocks = ["\n".join(map(visible, introduction))]
    blocks += [_text_table(table.escaped(visible)) for table in tables]
    if notes:
        blocks.append("\n".join(map(visible, notes)))
    return "\n\n".join(blocks)


def _text_table(table: Table) -> str:
    rows = [table.heading, *table.rows]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True)]
    lines = [table.title]
    for row in rows:
        padded = [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("".join(padded).rstrip())
    return "\n".join(lines)


def _as_markdown(introduction: Sequence[str], tables: Sequence[Table], notes: Sequence[str]) -> str:
    blocks = [_escape_markdown(line) for line in introduction]
    blocks += [_markdown_table(table.escaped(_escape_markdown)) for table in tables]
    blocks += [_escape_markdown(note) for note in notes]
    return "\n\n".join(blocks)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", visible(text))


def _markdown_table(table: Table) -> str:
    heading, *body = (f"| {' | '.join(row)} |" for row in (table.heading, *table.rows))
    rule = "|" + "---|" * len(table.heading)
    return "\n".join([f"**{table.title}**", "", heading, rule, *body])


def _as_latex(introduction: Sequence[str], tables: Sequence[Table], notes: Sequence[str]) -> str:
    comments = [r"Needs \usepackage{booktabs}. With graphicx too, wide tables shrink to fit.", *notes]
    blocks = ["\n".join(f"% {visible(comment)}" for comment in comments)]
    for table in tables:
        # A LaTeX table floats away from the text around it, so its caption must say all.
        captioned = Table(" ".join([f"{table.title}.", *introduction]), table.heading, table.rows)
        blocks.append(_latex_table(captioned.escaped(_escape_latex)))
    return "\n\n".join(blocks)


def _escape_latex(text: str) -> str:
    return visible(text).translate(_LATEX_SIGNS)


def _latex_table(table: Table) -> str:
    heading, *body = (" & ".join(row) + r" \\" for row in (table.heading, *table.rows))
    alignment = "".join("r" if _are_numbers(column) else "l" for column in zip(*table.rows, strict=True))
    first_word = re.split("[ :]", table.title)[0].lower()
    lines = []
    for start in range(0, len(body), _LATEX_ROWS):
        if start == 0:
            caption = rf"\caption{{{table.title}}}\label{{tab:{first_word}}}"
        else:
            caption = rf"\caption{{Continued. {table.title}}}"
        lines += [
            r"\begin{table}",
            r"\centering\small",
            caption,
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            heading,
            r"\midrule",
            *body[start : start + _LATEX_ROWS],
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines)


def _are_numbers(cells: Sequence[str]) -> bool:
    return all(re.match(r"[-\d]", cell) for cell in cells)


# Each takes the introduction's lines, the tables and the notes.
FORMATS = {"text": _as_text, "markdown": _as_markdown, "latex": _as_latex}
