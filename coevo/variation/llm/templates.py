"""The Jinja templates of the prompts: the built-in ones, and a user's replacements for them."""

import difflib
import re
from pathlib import Path

import jinja2

from coevo.config.files import suggestion
from coevo.errors import BadInput

_BUILT_IN = Path(__file__).parent / "prompts"


def templates(folder: str | None) -> jinja2.Environment:
    """Return the templates, for `render`.

    Args:
        folder: The setting `search.prompts`. A file in it replaces the built-in template of the same name.

    Raises:
        BadInput: The folder replaces no template, or one of its templates cannot be read.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _BUILT_IN] if folder else _BUILT_IN, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= {"fenced": _fenced, "clipped": _clipped}
    environment.globals["changes"] = diff_of
    if folder:
        _check_replacements(environment, folder)
    return environment


def _check_replacements(environment: jinja2.Environment, folder: str) -> None:
    known = sorted(path.name for path in _BUILT_IN.glob("*.md"))
    given = [path.name for path in Path(folder).glob("*.md")]
    if not set(given) & set(known):
        hint = suggestion(given[0], known) if given else ""
        raise BadInput(f"search.prompts: the folder {folder} holds none of {', '.join(known)}{hint}")
    for name in known:
        try:
            environment.get_template(name)
        except (jinja2.TemplateError, UnicodeDecodeError) as error:
            raise BadInput(f"search.prompts: {name}: {error}") from None


def render(environment: jinja2.Environment, name: str, **variables: object) -> str:
    """Return a template's text, filled in.

    Args:
        environment: What `templates` returned.
        name: The template's file name, without `.md`.
        **variables: The values that the template may use.

    Raises:
        BadInput: The template fails, as a user's may.
    """
    try:
        return environment.get_template(f"{name}.md").render(**variables)
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError, LookupError) as error:
        raise BadInput(f"search.prompts: {name}.md: {error}") from None


def diff_of(parent: str, child: str) -> str:
    """Return the unified diff from the source `parent` to the source `child`, without its two lines of file names."""
    diff = list(difflib.unified_diff(parent.split("\n"), child.split("\n"), n=2, lineterm=""))
    return "\n".join(diff[2:])


def _clipped(text: str, length: int) -> str:
    """A text without its middle, if it has more than `length` characters."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[...]\n{text[-length // 2 :]}"


def _fenced(text: str, language: str = "python") -> str:
    """A text as a code block, whose fence is longer than any run of backticks in it."""
    longest_run = max((len(run) for run in re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
