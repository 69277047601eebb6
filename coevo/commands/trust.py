"""`coevo trust`: whose code may run unconfined, and which server may be sent which key."""

import os
from collections.abc import Sequence
from pathlib import Path

from coevo.config.arguments import PathLike
from coevo.errors import BadInput
from coevo.models import credentials
from coevo.runs.replay_record import load_record
from coevo.runs.run import Run
from coevo.runs.trust import forget, remember


def trust(target: PathLike | Run, *, key: str | Sequence[str] = (), revoke: bool = False) -> str:
    """Trust a run, a record or a server from now on, and return a sentence that says so.

    Args:
        target: A run or a record, whose evaluator and plug-ins may then run unconfined; or a server's address.
        key: For a server, the environment variables whose values it may be sent. Default: OPENAI_API_KEY.
        revoke: Take the trust back.
    """
    name = os.fspath(target.path if isinstance(target, Run) else target)
    variables = [key] if isinstance(key, str) else list(key)
    if "://" in name:
        return _trust_server(name, variables or ["OPENAI_API_KEY"], revoke)
    if variables:
        raise BadInput(f"--key goes with a server's address, such as https://example.org, and not with {name}")
    facts = Run(name).stored.facts if Path(name).is_dir() else load_record(Path(name))
    if revoke:
        forget(facts)
        return f"{name} is no longer trusted."
    remember(facts, surely=True)
    return f"{name} is trusted: its evaluator and plug-ins may run with all your rights."


def _trust_server(address: str, variables: list[str], revoke: bool) -> str:
    for variable in variables:
        if not variable.isidentifier():
            raise BadInput("--key takes the name of an environment variable, and never the key itself")
        if revoke:
            credentials.revoke(address, variable)
        else:
            credentials.approve(address, variable, surely=True)
    may = "may no longer" if revoke else "may"
    return f"{credentials.origin(address)} {may} be sent {' and '.join(variables)}."
