"""A local model through llama.cpp. It gets its own process, so that Ctrl-C works and a bad file cannot crash a run."""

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
from typing import IO

from coevo.config.settings import Model
from coevo.errors import BadInput, RunFailed
from coevo.models.credentials import Credentials
from coevo.models.retrying import Transient, Wasted
from coevo.models.server import Server
from coevo.records import Reply, Request
from coevo.sandbox.python_command import python_command

# A code model under Apache 2.0, in its makers' own GGUF files, that fits in 8 GB at four bits.
DEFAULT = "Qwen/Qwen2.5-Coder-7B-Instruct-GGUF"
_QUANTISATIONS = ("q4_k_m", "q4_k_s", "q4_0", "q5_k_m", "q8_0")  # the preferred one first
_MAX_TOKENS = 2048  # small models often never stop by themselves
_MAX_ERROR = 200  # characters


@contextmanager
def serve(model: Model, say: Callable[[str], None]) -> Iterator[Server]:
    """Run the model `local`, `local:PATH.gguf` or `local:OWNER/REPOSITORY` until the block ends."""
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
            address = _wait_for_address(process)
            if address is None:
                raise BadInput(f"llama.cpp cannot load {path}: {_first_error(log)}")
            settings = model.model_copy(update={"max_tokens": model.cap or _MAX_TOKENS, "name": path.name})
            yield _OneAtATime(settings, Credentials(f"{address}/v1", key), say, proxy=False)
        finally:
            process.kill()


def _wait_for_address(process: "subprocess.Popen[str]") -> str | None:
    """None if the process ends without printing one."""
    for line in process.stdout or ():
        if line.startswith("http://"):
            return line.strip()
    return None


def _first_error(log: IO[str]) -> str:
    log.seek(0)
    for line in log:
        if re.search("error|failed", line, re.IGNORECASE):
            return line.strip()
    return "no message"


class _OneAtATime(Server):
    """llama.cpp answers one prompt at a time here, and waiting in its queue must not count against the timeout."""

    _turn = threading.Lock()

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        with self._turn:
            if stop.is_set():
                raise RunFailed("the run has stopped")
            try:
                return super().complete(request, stop)
            except (Transient, Wasted) as failure:  # here another try would meet the same, and nothing is billed
                trouble = failure.trouble if isinstance(failure, Wasted) else failure
                if isinstance(trouble, Transient):
                    raise RunFailed(str(trouble)) from None
                raise trouble from None


def locate(name: str, say: Callable[[str], None]) -> Path:
    """The path of a model's GGUF file. `name` is that path, or a Hugging Face repository to download one from."""
    looks_like_repository = re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not name.endswith(".gguf")
    if looks_like_repository and not Path(name).exists():
        return _download(name, say)
    if not Path(name).is_file():
        raise BadInput(f"the model file {name} does not exist; use local:PATH.gguf or local:OWNER/REPOSITORY")
    return Path(name)


def _download(repository: str, say: Callable[[str], None]) -> Path:
    import huggingface_hub as hub

    try:
        if parts := _preferred_parts(_list_files(repository, say)):
            say(f"Using {parts[0]} from {repository}, downloaded once into the Hugging Face cache.")
            paths = [hub.hf_hub_download(repository, part) for part in parts]
            return Path(paths[0])  # llama.cpp finds the rest beside it
    except Exception as error:  # the hub's errors have no common base
        message = " ".join(str(error).split())[:_MAX_ERROR]
        raise RunFailed(f"cannot fetch {repository} from Hugging Face: {message}") from error
    raise BadInput(f"{repository} holds no GGUF file; name a repository that does, such as {DEFAULT}")


def _list_files(repository: str, say: Callable[[str], None]) -> list[str]:
    import huggingface_hub as hub

    try:
        return hub.list_repo_files(repository)
    except Exception:  # an earlier download is enough, whatever keeps us from the hub
        files = _cached_files(repository)
        if not files:
            raise
        say(f"Note: Hugging Face cannot be reached, so an earlier download of {repository} is used.")
        return files


def _cached_files(repository: str) -> list[str]:
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots").glob("*")
    return [str(path.relative_to(snapshot)) for snapshot in snapshots for path in snapshot.rglob("*.gguf")]


def _preferred_parts(files: list[str]) -> list[str]:
    """The GGUF file of the preferred quantisation, or all its parts if it comes only in parts."""
    parts_by_model: dict[str, list[str]] = {}  # by the name that the file has, or would have, in one piece
    for file in sorted(files):
        if file.endswith(".gguf") and "mmproj" not in file:  # that is a projector for images
            whole = re.sub(r"-\d{5}-of-\d{5}", "", file)
            parts_by_model.setdefault(whole, []).append(file)
    if not parts_by_model:
        return []
    best = min(parts_by_model, key=_quantisation_rank)
    return [best] if best in parts_by_model[best] else parts_by_model[best]


def _quantisation_rank(file: str) -> int:
    for rank, quantisation in enumerate(_QUANTISATIONS):
        if quantisation in file.lower():
            return rank
    return len(_QUANTISATIONS)
