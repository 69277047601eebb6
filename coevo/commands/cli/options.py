"""The options that several commands share, as decorators."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
workers = click.option("--workers", type=int, metavar="N", help="Worker processes. Default: one a core, up to 8.")
cluster = click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, whose workers do the measuring.")
sandbox = click.option(
    "--sandbox",
    type=click.Choice(["on", "off"]),
    default="on",
    callback=lambda _context, _option, value: value == "on",
    help="off: run generated code with access to your files and the network.",
)
model = click.option(
    "--model", metavar="NAME", help="offline (no LLM), manual, local[:FILE or HUB_ID], or a server's model."
)
base_url = click.option("--base-url", metavar="URL", help="An OpenAI-compatible server. Default: OPENAI_BASE_URL.")


def overrides(help: str) -> Callable[[_Command], _Command]:
    """The option `--set`, with this help text. Its values arrive as a dict."""

    def parse(_context: object, _option: object, texts: tuple[str, ...]) -> dict[str, Any]:
        from coevo.config.layers import parse_override

        return dict(map(parse_override, texts))

    return click.option("--set", multiple=True, metavar="KEY=VALUE", callback=parse, help=help)
