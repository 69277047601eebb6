"""Workers on a Dask cluster. Each of its threads drives an ordinary worker process, with a sandbox of its own."""

import io
import pickle
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from coevo.errors import BadInput, CoevoError, RunFailed
from coevo.records import Row
from coevo.runs.layout import lay_out, relocated
from coevo.sandbox.workers import Worker

MAX_SHIPPED_MB = 1024
T = TypeVar("T")


class _Bundle(NamedTuple):
    """What a cluster's worker needs of an experiment, as it shares no disk with the run."""

    run: str
    version: str
    manifest: list[Row]
    copies: dict[str, bytes]


class Cluster:
    def __init__(self, address: str, files: list[Path], say: Callable[[str], None]) -> None:
        try:
            import distributed
        except ImportError:
            raise BadInput(
                "--cluster needs the extra `cluster`: in a clone of coevo, run pip install -e '.[cluster]'"
            ) from None
        if sum(file.stat().st_size for file in files) > MAX_SHIPPED_MB * 2**20:
            raise BadInput(
                f"the experiment's files are more than the {MAX_SHIPPED_MB} MB that can be sent to a cluster"
            )
        manifest = [{"path": str(file), "name": str(file)[1:]} for file in files]
        copies = {str(file)[1:]: file.read_bytes() for file in files}
        try:
            self._client = distributed.Client(address, timeout=15, set_as_default=False)
        except ValueError as error:
            raise BadInput(f"--cluster takes a scheduler's address, such as tcp://HOST:8786: {error}") from None
        except OSError as error:
            raise RunFailed(f"cannot reach the Dask scheduler at {address}: {error}") from None
        self._run = uuid.uuid4().hex
        if not self._client.nthreads():
            say(f"Waiting for a worker to join {address}")
        # A task and not scattered data, so that it outlives the workers that hold it.
        self._bundle = self._client.submit(_Bundle, self._run, version("coevo"), manifest, copies, pure=False)
        self._executor = self._client.get_executor(pure=False)

    def submit(self, function: Callable[..., T], *arguments: object) -> "Future[T]":
        ours: Future[T] = Future()

        def deliver(theirs: "Future[bytes]") -> None:
            try:
                ours.set_result(pickle.loads(theirs.result()))
            except CoevoError as error:
                ours.set_exception(error)
            except BaseException as error:  # noqa: BLE001 (raised again where the result is taken)
                ours.set_exception(
                    RunFailed(f"the cluster lost a job ({type(error).__name__}: {error}); is coevo on every worker?")
                )

        job = io.BytesIO()
        _PathPickler(job).dump((function, arguments))
        try:
            self._executor.submit(_carry_out, self._bundle, job.getvalue()).add_done_callback(deliver)
        except Exception as error:
            raise RunFailed(f"the cluster's scheduler is gone: {error}") from error
        return ours

    def warm(self, function: Callable[..., object], *arguments: object) -> None:
        """A cluster's workers come and go, so each sets itself up with its first job."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):  # the cluster may be gone
            self._executor.shutdown(wait=False)
        with suppress(Exception):
            self._client.run(_tidy, self._run, callback_timeout=10)
        self._client.close()


class _PathPickler(pickle.Pickler):
    """Leaves each string that may be a path for the other side to fill in."""

    def persistent_id(self, value: object) -> str | None:
        return value[1:] if type(value) is str and value.startswith("/") and "\n" not in value else None


class _PathUnpickler(pickle.Unpickler):
    moved: Mapping[str, str]

    def persistent_load(self, name: str) -> Any:
        return relocated(f"/{name}", self.moved)


class _Site(NamedTuple):
    """One run's files and processes on one of the cluster's workers."""

    root: Path
    moved: dict[str, str]
    workers: dict[int, Worker]  # by thread


_sites: dict[str, _Site] = {}
_SETTLING = threading.Lock()


def _carry_out(bundle: _Bundle, job: bytes) -> bytes:
    if bundle.version != version("coevo"):
        raise BadInput(f"a worker of the cluster has coevo {version('coevo')}, and this run {bundle.version}")
    with _SETTLING:
        if bundle.run not in _sites:
            root = Path(tempfile.mkdtemp(prefix="coevo-")).resolve()
            _sites[bundle.run] = _Site(root, lay_out(bundle.manifest, bundle.copies, root), {})
        site = _sites[bundle.run]
        if threading.get_ident() not in site.workers:
            site.workers[threading.get_ident()] = Worker()
    reader = _PathUnpickler(io.BytesIO(job))
    reader.moved = site.moved
    return pickle.dumps(site.workers[threading.get_ident()].call(*reader.load()))


def _tidy(run: str) -> None:
    with _SETTLING:
        if site := _sites.pop(run, None):
            for worker in site.workers.values():
                worker.close()
            shutil.rmtree(site.root, ignore_errors=True)
