"""The prompts' templates: ours, and the user's in front of them."""

import difflib
import re
from pathlib import Path

import jinja2

from coevo.config.files import suggestion
from coevo.errors import BadInput

_TEMPLATES = Path(__file__).parent / "prompts"


def templates(folder: str | None) -> jinja2.Environment:
    """Our templates, behind those of the same name in the user's folder, which are checked here."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _TEMPLATES] if folder else _TEMPLATES, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= {"fenced": _fenced, "clipped": _clipped}
    environment.globals["changes"] = changes
    if folder:
        known = sorted(path.name for path in _TEMPLATES.glob("*.md"))
        own = [path.name for path in Path(folder).glob("*.md")]
        if not set(own) & set(known):
            hint = suggestion(own[0], known) if own else ""
            raise BadInput(f"search.prompts: the folder {folder} holds none of {', '.join(known)}{hint}")
        for name in known:
            try:
                environment.get_template(name)
            except (jinja2.TemplateError, UnicodeDecodeError) as error:
                raise BadInput(f"search.prompts: {name}: {error}") from None
    return environment


def render(environment: jinja2.Environment, name: str, **variables: object) -> str:
    try:
        return environment.get_template(f"{name}.md").render(**variables)
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError, LookupError) as error:
        raise BadInput(f"search.prompts: {name}.md: {error}") from None


def changes(parent: str, child: str) -> str:
    """A unified diff, without its heading."""
    return "\n".join(list(difflib.unified_diff(parent.split("\n"), child.split("\n"), n=2, lineterm=""))[2:])


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}\n[...]\n{text[-length // 2 :]}"


def _fenced(text: str, language: str = "python") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
