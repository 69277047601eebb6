"""Keeping secrets out of a run. What its settings withhold is sealed in the owner's state folder."""

import json
from pathlib import Path

from coevo.config import home, secrets
from coevo.config.settings import Settings
from coevo.errors import BadInput
from coevo.records import Row


def settings_facts(settings: Settings) -> Row:
    """The facts `settings`, without secrets; and `sealed`, the key by which the owner's resume finds those again."""
    whole = json.loads(json.dumps(settings.model_dump()))
    public = secrets.public(whole)
    return {"settings": public, "sealed": None if public == whole else home.seal(whole["model"])}


def require_unsealed(settings: Settings, folder: Path) -> None:
    """Raise BadInput if the run in `folder` would call a model with settings of which a part is still withheld."""
    if settings.model.offline:
        return
    for key in secrets.withheld(settings.model_dump()):
        how = "--base-url URL" if key == "model.base_url" else "--set, as `coevo show --json` lists it"
        raise BadInput(
            f"the run in {folder} holds only a part of {key}, since the rest may be a key; give it again with {how}"
        )
