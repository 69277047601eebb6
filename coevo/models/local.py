"""llama.cpp inside the run. It gets a process of its own, so that Ctrl-C works and a bad file cannot crash the run."""

import importlib.util
import os
import re
import secrets
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from coevo.config.settings import Model
from coevo.errors import BadInput, RunFailed
from coevo.models.credentials import Credentials
from coevo.models.retrying import Passing, Wasted
from coevo.models.server import Server
from coevo.records import Reply, Request
from coevo.sandbox.python_command import python_command

# A code model under Apache 2.0, in its makers' own GGUF files, that fits in 8 GB at four bits.
DEFAULT = "Qwen/Qwen2.5-Coder-7B-Instruct-GGUF"
_QUANTISATIONS = ("q4_k_m", "q4_k_s", "q4_0", "q5_k_m", "q8_0")
_MAX_TOKENS = 2048  # small models often never stop by themselves


@contextmanager
def serve(model: Model, say: Callable[[str], None]) -> Iterator[Server]:
    if not all(map(importlib.util.find_spec, ("xllamacpp", "huggingface_hub"))):
        raise BadInput("local models need the extra `local`: in a clone of coevo, run pip install -e '.[local]'")
    path = locate(model.name.partition(":")[2] or DEFAULT, say)
    command, variables = python_command("coevo.models.llama")
    key = secrets.token_hex()  # other users of this machine can reach the port too
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [*command, str(path), str(model.window)],
            env=os.environ | {"PYTHONPATH": variables["PYTHONPATH"], "COEVO_LLAMA_KEY": key},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        try:
            address = next((line.strip() for line in process.stdout or () if line.startswith("http://")), None)
            if address is None:
                log.seek(0)
                cause = next((line for line in log if re.search("error|failed", line, re.IGNORECASE)), "no message")
                raise BadInput(f"llama.cpp cannot load {path}: {cause.strip()}")
            own = model.model_copy(update={"max_tokens": model.cap or _MAX_TOKENS, "name": path.name})
            yield _OneAtATime(own, Credentials(f"{address}/v1", key), say, proxy=False)
        finally:
            process.kill()


class _OneAtATime(Server):
    """llama.cpp answers one prompt at a time here, and waiting in its queue must not count against the timeout."""

    _turn = threading.Lock()

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        with self._turn:
            if stop.is_set():
                raise RunFailed("the run has stopped")
            try:
                return super().complete(request, stop)
            except (Passing, Wasted) as failure:  # here another try would meet the same, and nothing is billed
                trouble = failure.trouble if isinstance(failure, Wasted) else failure
                raise RunFailed(str(trouble)) if isinstance(trouble, Passing) else trouble from None


def locate(name: str, say: Callable[[str], None]) -> Path:
    """A GGUF file's path, or a Hugging Face repository to fetch one from."""
    if name.endswith(".gguf") or Path(name).exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        if not Path(name).is_file():
            raise BadInput(f"the model file {name} does not exist; use local:PATH.gguf or local:OWNER/REPOSITORY")
        return Path(name)
    import huggingface_hub as hub

    try:
        try:
            files = hub.list_repo_files(name)
        except Exception:  # an earlier download is enough, whatever keeps us from the hub
            if not (files := _downloaded(name)):
                raise
            say(f"Note: Hugging Face cannot be reached, so an earlier download of {name} is used.")
        if parts := _choose(files):
            say(f"Using {parts[0]} from {name}, downloaded once into the Hugging Face cache.")
            first, *_ = [hub.hf_hub_download(name, part) for part in parts]  # llama.cpp finds the rest beside it
            return Path(first)
    except Exception as error:  # the hub's errors have no common base
        raise RunFailed(f"cannot fetch {name} from Hugging Face: {' '.join(str(error).split())[:200]}") from error
    raise BadInput(f"{name} holds no GGUF file; name a repository that does, such as {DEFAULT}")


def _downloaded(name: str) -> list[str]:
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots").glob("*")
    return [str(path.relative_to(snapshot)) for snapshot in snapshots for path in snapshot.rglob("*.gguf")]


def _choose(files: list[str]) -> list[str]:
    """The file of the preferred quantisation, or all its parts if it is split."""
    wholes: dict[str, list[str]] = {}
    for file in sorted(files):
        if file.endswith(".gguf") and "mmproj" not in file:
            wholes.setdefault(re.sub(r"-\d{5}-of-\d{5}", "", file), []).append(file)
    for whole in [w for quantisation in _QUANTISATIONS for w in wholes if quantisation in w.lower()] + list(wholes):
        return [whole] if whole in wholes[whole] else wholes[whole]
    return []
