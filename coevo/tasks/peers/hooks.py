"""What is changed in each of the evaluator's Python processes, so that the candidate's code never runs in one.

The program's file holds its real text, which evaluators read and check. Importing that text gives a stand-in for a
module in another process. Running it as a command confines the process first. Any other way to execute it is refused.
"""

import contextlib
import json
import os
import runpy
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NoReturn

from coevo.tasks.peers.site import Site

_STAND_IN = "__import__('coevo.tasks.peers.hooks', fromlist=['load']).load(globals(), {eager})"
_WATCHING = {"sys.settrace": "traces", "sys.setprofile": "profiles"}

_hooks: "_Hooks"


def install(site: Site, server: str, subprocess: bool = False) -> None:
    """`server` is the path at which candidates' processes are ordered."""
    global _hooks
    _hooks = _Hooks(site, server, subprocess)


def install_in_subprocess(current: str) -> None:
    """Python calls this as it starts. `current` is a file that names the folder of the evaluation under way."""
    with contextlib.suppress(PermissionError):  # a process of the candidate's, which is confined already
        site, server = json.loads(Path(Path(current).read_text("utf-8"), "site.json").read_bytes())
        install(Site(*site), server, subprocess=True)


def load(space: dict[str, Any], eager: bool) -> None:
    """Runs in place of the program's top level."""
    from coevo.tasks.peers import bridge

    bridge.Program(_hooks.site, _hooks.server, space, _hooks.subprocess).fill(space, eager)


class _Hooks:
    def __init__(self, site: Site, server: str, subprocess: bool) -> None:
        self.site, self.server, self.subprocess = site, server, subprocess
        self._python = site.file.endswith(".py")
        self._text = site.text.strip().encode()
        self._compiled: set[str] = set()  # the file names under which the program's text was last compiled
        self._is_candidate = False  # this process has been given over to it
        if self._python:
            self._divert_imports()
            self._count_time()
        else:
            self._confine_commands()
        sys.addaudithook(self._audit)

    def _divert_imports(self) -> None:
        real_code, real_exec = SourceFileLoader.source_to_code, SourceFileLoader.exec_module

        def source_to_code(loader: Any, data: Any, path: Any, *rest: Any, **options: Any) -> CodeType:
            if self._is_program(data, path):
                return compile(_STAND_IN.format(eager=False), "<candidate>", "exec")
            return real_code(loader, data, path, *rest, **options)

        def exec_module(loader: Any, module: ModuleType) -> None:
            real_exec(loader, module)
            if "__program__" in vars(module):
                sys.modules["coevo.tasks.peers.bridge"].adopt(module)

        def compile_for_runpy(data: Any, path: str, mode: str) -> Any:
            if self._is_program(data, path):
                data, path = _STAND_IN.format(eager=True), "<candidate>"
            return compile(data, path, mode, dont_inherit=True)

        setattr(SourceFileLoader, "source_to_code", source_to_code)  # noqa: B010 (a method)
        setattr(SourceFileLoader, "exec_module", exec_module)  # noqa: B010
        vars(runpy)["compile"] = compile_for_runpy

    def _count_time(self) -> None:
        """An evaluator that times the candidate by its own processor time would see none."""
        own = time.process_time

        def process_time() -> float:
            bridge = sys.modules.get("coevo.tasks.peers.bridge")
            return own() + (float(bridge.cpu_seconds()) if bridge else 0.0)

        vars(time).update(process_time=process_time, process_time_ns=lambda: round(process_time() * 1e9))
        vars(__import__("_tracemalloc"))["start"] = lambda *_: self._refuse("measures memory with tracemalloc")

    def _confine_commands(self) -> None:
        """Any command may be the candidate, or something built from it."""
        real: Callable[..., None] = subprocess.Popen.__init__

        def start(process: Any, *arguments: Any, preexec_fn: Callable[[], object] | None = None, **rest: Any) -> None:
            def prepare() -> None:
                if preexec_fn:
                    preexec_fn()
                self._become_candidate()

            real(process, *arguments, preexec_fn=prepare, **rest)

        def system(command: str) -> int:
            code = subprocess.call(command, shell=True)
            return code << 8 if code >= 0 else -code

        setattr(subprocess.Popen, "__init__", start)  # noqa: B010 (a method)
        vars(os)["system"] = system

    def _become_candidate(self) -> None:
        from coevo.sandbox.confinement import Grant, narrow

        self.site.note("command")
        self._is_candidate = True
        if self.site.confine:
            narrow(Grant(str(self.site.work), self.site.reach))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_candidate:
            return
        if event == "compile" and self._python:
            self._remember(*arguments)
        elif event == "exec" and self._python:
            if getattr(arguments[0], "co_filename", None) in (*self._compiled, str(self.site.program)):
                self._refuse("executes the program's text itself")
        elif event == "cpython.run_file" and self._python:
            self._run_file(arguments[0])
        elif event in _WATCHING and self._python:
            self._refuse(f"{_WATCHING[event]} the program")
        elif event == "os.exec" and not self._python:
            self._become_candidate()
        elif event == "os.posix_spawn" and not self._python:
            self._refuse("starts commands with os.posix_spawn")
        elif event in ("ctypes.dlopen", "import") and self._is_scratch(arguments[event == "import"]):
            self._refuse("loads compiled code into its own process")

    def _remember(self, source: object, name: Any) -> None:
        if isinstance(source, bytes) and self._text in source and not self._is_trusted(name):
            self._compiled.add(name)
        elif source is not None:
            self._compiled.discard(name)

    def _run_file(self, path: str) -> None:
        with contextlib.suppress(OSError):  # Python will say so
            data = Path(path).read_bytes()
            if self._is_program(data, path):
                self._become_candidate()
            elif self._text in data and not self._is_trusted(path):
                self._refuse("pastes the program's text into a script of its own")

    def _is_program(self, data: object, path: Any) -> bool:
        """The evaluator may have copied it. But a file of the task is itself, even while the program equals it."""
        if self._is_candidate or not isinstance(data, bytes) or self._is_trusted(path):
            return False
        return data.strip() == self._text

    def _is_trusted(self, path: Any) -> bool:
        return os.path.isfile(path) and not self._is_scratch(path)  # noqa: PTH113 (a name may be too long for Path)

    def _is_scratch(self, path: object) -> bool:
        if not (isinstance(path, str | os.PathLike) and os.path.exists(path)):  # noqa: PTH110
            return False
        return Path(path).resolve().is_relative_to(self.site.work)

    def _refuse(self, what: str) -> NoReturn:
        self.site.note("shared", what)
        raise RuntimeError(f"the evaluator {what}, so it cannot be kept apart from the candidate")
