"""What is changed in each of the evaluator's Python processes, so that the candidate's code never runs in one.

The program's file holds its real text, which evaluators read and check. Importing that text gives a stand-in for a
module in another process. Running it as a command confines the process first. Any other way to execute it is refused.
"""

import contextlib
import importlib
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

from coevo.tasks.peers.workspace import SETTINGS_FILE, Note, Workspace

# The code that is compiled in place of the program's.
_STAND_IN = "__import__('coevo.tasks.peers.hooks', fromlist=['load']).load(globals(), {eager})"
_BRIDGE = "coevo.tasks.peers.bridge"  # it needs numpy, so only a process that imports the program imports it

_hooks: "_Hooks"


def install(workspace: Workspace, server: str, in_subprocess: bool = False) -> None:
    """Install the hooks in this process. `server` is the path at which candidates' processes are ordered."""
    global _hooks
    _hooks = _Hooks(workspace, server, in_subprocess)
    _hooks.install()


def install_in_subprocess(pointer: str) -> None:
    """Python calls this as it starts. The file `pointer` names the private folder of the evaluation under way."""
    with contextlib.suppress(PermissionError):  # a process of the candidate's, which is confined already
        folder = Path(pointer).read_text("utf-8")
        fields, server = json.loads(Path(folder, SETTINGS_FILE).read_bytes())
        install(Workspace(*fields), server, in_subprocess=True)


def load(namespace: dict[str, Any], eager: bool) -> None:
    """Runs in place of the program's top level, and fills its `namespace` with proxies."""
    from coevo.tasks.peers.bridge import Bridge

    name = str(namespace.get("__name__", "program"))
    Bridge(_hooks.workspace, _hooks.server, name, _hooks.in_subprocess).fill(namespace, eager)


class _Hooks:
    def __init__(self, workspace: Workspace, server: str, in_subprocess: bool) -> None:
        self.workspace = workspace
        self.server = server
        self.in_subprocess = in_subprocess
        self._is_python = workspace.file.endswith(".py")
        self._program_text = workspace.visible_source.strip().encode()
        self._compiled_as: set[str] = set()  # the file names under which the program's text was last compiled
        self._is_candidate = False  # whether this process has been confined and given over to the candidate

    def install(self) -> None:
        if self._is_python:
            self._divert_imports()
            self._count_candidate_time()
            self._refuse_tracemalloc()
        else:
            self._confine_commands()
        sys.addaudithook(self._audit)

    def _divert_imports(self) -> None:
        real_source_to_code = SourceFileLoader.source_to_code
        real_exec_module = SourceFileLoader.exec_module

        def source_to_code(loader: Any, data: Any, path: Any, *rest: Any, **options: Any) -> CodeType:
            if self._is_program(data, path):
                return compile(_STAND_IN.format(eager=False), "<candidate>", "exec")
            return real_source_to_code(loader, data, path, *rest, **options)

        def exec_module(loader: Any, module: ModuleType) -> None:
            real_exec_module(loader, module)
            if "__program__" in vars(module):
                sys.modules[_BRIDGE].forward_assignments(module)

        def compile_for_runpy(data: Any, path: str, mode: str) -> Any:
            if self._is_program(data, path):  # runpy returns a plain dict, so variables cannot be read later
                return compile(_STAND_IN.format(eager=True), "<candidate>", mode, dont_inherit=True)
            return compile(data, path, mode, dont_inherit=True)

        setattr(SourceFileLoader, "source_to_code", source_to_code)  # noqa: B010 (a method)
        setattr(SourceFileLoader, "exec_module", exec_module)  # noqa: B010
        vars(runpy)["compile"] = compile_for_runpy

    def _count_candidate_time(self) -> None:
        """An evaluator that times the candidate with `time.process_time` would otherwise see none."""
        real_process_time = time.process_time

        def process_time() -> float:
            bridge = sys.modules.get(_BRIDGE)
            candidate_seconds = float(bridge.cpu_seconds()) if bridge else 0.0
            return real_process_time() + candidate_seconds

        def process_time_ns() -> int:
            return round(process_time() * 1e9)

        vars(time).update(process_time=process_time, process_time_ns=process_time_ns)

    def _refuse_tracemalloc(self) -> None:
        """It would see none of the candidate's memory."""
        module = importlib.import_module("_tracemalloc")
        vars(module)["start"] = lambda *_: self._refuse("measures memory with tracemalloc")

    def _confine_commands(self) -> None:
        """If the program is not Python, any command may be the candidate, or something built from it."""
        real_init: Callable[..., None] = subprocess.Popen.__init__

        def init(process: Any, *arguments: Any, preexec_fn: Callable[[], object] | None = None, **rest: Any) -> None:
            def prepare() -> None:
                if preexec_fn:
                    preexec_fn()
                self._become_candidate()

            real_init(process, *arguments, preexec_fn=prepare, **rest)

        def system(command: str) -> int:
            code = subprocess.call(command, shell=True)
            return code << 8 if code >= 0 else -code  # a wait status, as `os.system` returns

        setattr(subprocess.Popen, "__init__", init)  # noqa: B010 (a method)
        vars(os)["system"] = system

    def _become_candidate(self) -> None:
        from coevo.sandbox.confinement import Grant, narrow

        self.workspace.note(Note.COMMAND)
        self._is_candidate = True
        if self.workspace.confine:
            narrow(Grant(str(self.workspace.work), self.workspace.readable))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_candidate:
            return
        if event == "ctypes.dlopen":
            self._check_library(arguments[0])
        elif event == "import":  # it names a file only for an extension module
            self._check_library(arguments[1])
        elif not self._is_python:
            if event == "os.exec":
                self._become_candidate()
            elif event == "os.posix_spawn":
                self._refuse("starts commands with os.posix_spawn")
        elif event == "compile":
            self._on_compile(*arguments)
        elif event == "exec":
            self._on_exec(arguments[0])
        elif event == "cpython.run_file":
            self._on_run_file(arguments[0])
        elif event == "sys.settrace":
            self._refuse("traces the program")
        elif event == "sys.setprofile":
            self._refuse("profiles the program")

    def _check_library(self, path: object) -> None:
        if self._is_in_work(path):
            self._refuse("loads compiled code into its own process")

    def _on_compile(self, source: object, name: Any) -> None:
        """Compiling the program is allowed, since evaluators check its syntax. `_on_exec` refuses to run the result."""
        if isinstance(source, bytes) and self._program_text in source and not self._is_trusted(name):
            self._compiled_as.add(name)
        elif source is not None:
            self._compiled_as.discard(name)

    def _on_exec(self, code: object) -> None:
        name = getattr(code, "co_filename", None)
        if name in self._compiled_as or name == str(self.workspace.program):
            self._refuse("executes the program's text itself")

    def _on_run_file(self, path: str) -> None:
        with contextlib.suppress(OSError):  # Python will say so
            data = Path(path).read_bytes()
            if self._is_program(data, path):
                self._become_candidate()
            elif self._program_text in data and not self._is_trusted(path):
                self._refuse("pastes the program's text into a script of its own")

    def _is_program(self, data: object, path: Any) -> bool:
        """Whether a file is the program or a copy of it. A file of the task is not, even if it has the same text."""
        if self._is_candidate or not isinstance(data, bytes) or self._is_trusted(path):
            return False
        return data.strip() == self._program_text

    def _is_trusted(self, path: Any) -> bool:
        return os.path.isfile(path) and not self._is_in_work(path)  # noqa: PTH113 (a name may be too long for Path)

    def _is_in_work(self, path: object) -> bool:
        if not (isinstance(path, str | os.PathLike) and os.path.exists(path)):  # noqa: PTH110
            return False
        return Path(path).resolve().is_relative_to(self.workspace.work)

    def _refuse(self, what: str) -> NoReturn:
        self.workspace.note(Note.NOT_APART, what)
        raise RuntimeError(f"the evaluator {what}, so it cannot be kept apart from the candidate")
