"""Workers on a Dask cluster. Each of its threads drives an ordinary worker process, with a sandbox of its own."""

import io
import pickle
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from coevo.config.layout import lay_out, relocated
from coevo.errors import BadInput, CoevoError, RunFailed
from coevo.records import Row
from coevo.sandbox.workers import Worker

MAX_SHIPPED_MB = 1024
_CONNECT_SECONDS = 15
_CLEAN_UP_SECONDS = 10
_RECOUNT_SECONDS = 2
T = TypeVar("T")


class _Shipment(NamedTuple):
    """What a cluster's machine needs of an experiment, as it shares no disk with the run."""

    run_id: str
    version: str  # of coevo
    manifest: list[Row]
    copies: dict[str, bytes]


class Cluster:
    """A `Pool` whose jobs run on a Dask cluster. Use it as a context manager.

    Args:
        address: The scheduler's address, such as tcp://HOST:8786.
        files: The experiment's files, which are copied to every machine.
        say: Shows a message to the user.

    Raises:
        BadInput: Dask is not installed, the address is malformed or the files are too large.
        RunFailed: The scheduler cannot be reached.
    """

    def __init__(self, address: str, files: list[Path], say: Callable[[str], None]) -> None:
        try:
            import distributed
        except ImportError:
            raise BadInput(
                "--cluster needs the extra `cluster`: in a clone of coevo, run pip install -e '.[cluster]'"
            ) from None
        manifest, copies = _read_files(files)
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise BadInput(f"--cluster takes a scheduler's address, such as tcp://HOST:8786: {error}") from None
        except OSError as error:
            raise RunFailed(f"cannot reach the Dask scheduler at {address}: {error}") from None
        self._run_id = uuid.uuid4().hex
        self._threads = 0
        self._counted_until = 0.0
        if not self._client.nthreads():
            say(f"Waiting for a worker to join {address}")
        # A task and not scattered data, so that it outlives the workers that hold it.
        self._shipment = self._client.submit(_Shipment, self._run_id, version("coevo"), manifest, copies, pure=False)
        self._executor = self._client.get_executor(pure=False)

    def submit(self, function: Callable[..., T], *arguments: object) -> "Future[T]":
        job = io.BytesIO()
        _PathPickler(job).dump((function, arguments))
        result: Future[T] = Future()
        try:
            remote = self._executor.submit(_run_job, self._shipment, job.getvalue())
            remote.add_done_callback(partial(_deliver, result))
        except Exception as error:
            raise RunFailed(f"the cluster's scheduler is gone: {error}") from error
        return result

    def count(self) -> int:
        """Workers come and go, so they are counted again every few seconds. With none, one is expected."""
        if time.monotonic() > self._counted_until:
            try:
                self._threads = sum(self._client.nthreads().values())
            except Exception as error:
                raise RunFailed(f"the cluster's scheduler is gone: {error}") from error
            self._counted_until = time.monotonic() + _RECOUNT_SECONDS
        return max(1, self._threads)

    def warm(self, function: Callable[..., object], *arguments: object) -> None:
        """Do nothing: a cluster's workers come and go, so each sets itself up with its first job."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):  # the cluster may be gone
            self._executor.shutdown(wait=False)
        with suppress(Exception):
            self._client.run(_clean_up, self._run_id, callback_timeout=_CLEAN_UP_SECONDS)
        self._client.close()


def _read_files(files: list[Path]) -> tuple[list[Row], dict[str, bytes]]:
    """A manifest of the files, and their contents by the names that it gives them."""
    if sum(file.stat().st_size for file in files) > MAX_SHIPPED_MB * 2**20:
        raise BadInput(f"the experiment's files are more than the {MAX_SHIPPED_MB} MB that can be sent to a cluster")
    manifest: list[Row] = []
    copies = {}
    for file in files:
        name = str(file).removeprefix("/")
        manifest.append({"path": str(file), "name": name})
        copies[name] = file.read_bytes()
    return manifest, copies


def _deliver(result: "Future[Any]", remote: "Future[bytes]") -> None:
    try:
        result.set_result(pickle.loads(remote.result()))
    except CoevoError as error:
        result.set_exception(error)
    except BaseException as error:  # noqa: BLE001 (raised again where the result is taken)
        message = f"the cluster lost a job ({type(error).__name__}: {error}); is coevo on every worker?"
        result.set_exception(RunFailed(message))


class _PathPickler(pickle.Pickler):
    """Marks each string that may be a path, so that `_PathUnpickler` can point it to the machine's copy."""

    def persistent_id(self, value: object) -> str | None:
        if type(value) is str and value.startswith("/") and "\n" not in value:
            return value.removeprefix("/")
        return None


# The rest runs on the cluster's machines.


class _PathUnpickler(pickle.Unpickler):
    def __init__(self, job: bytes, moved: Mapping[str, str]) -> None:
        super().__init__(io.BytesIO(job))
        self._moved = moved

    def persistent_load(self, name: str) -> Any:
        return relocated(f"/{name}", self._moved)


class _Site(NamedTuple):
    """One run's files and processes on one of the cluster's machines."""

    root: Path
    moved: dict[str, str]  # the path of each copy, by that of its original
    workers: dict[int, Worker]  # by thread


_sites: dict[str, _Site] = {}  # by run
_SITES_LOCK = threading.Lock()


def _run_job(shipment: _Shipment, job: bytes) -> bytes:
    if shipment.version != version("coevo"):
        raise BadInput(f"a worker of the cluster has coevo {version('coevo')}, and this run {shipment.version}")
    thread = threading.get_ident()
    with _SITES_LOCK:
        if shipment.run_id not in _sites:
            root = Path(tempfile.mkdtemp(prefix="coevo-")).resolve()
            moved = lay_out(shipment.manifest, shipment.copies, root)
            _sites[shipment.run_id] = _Site(root, moved, workers={})
        site = _sites[shipment.run_id]
        if thread not in site.workers:
            site.workers[thread] = Worker()
    function, arguments = _PathUnpickler(job, site.moved).load()
    return pickle.dumps(site.workers[thread].call(function, arguments))


def _clean_up(run_id: str) -> None:
    with _SITES_LOCK:
        if site := _sites.pop(run_id, None):
            for worker in site.workers.values():
                worker.close()
            shutil.rmtree(site.root, ignore_errors=True)
