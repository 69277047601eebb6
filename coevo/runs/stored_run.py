"""A run as the commands work with it: typed settings, `Program` records, and whether its code is trusted."""

import atexit
import shutil
import tempfile
from functools import cached_property
from pathlib import Path

from coevo.config import copies, home
from coevo.config.arguments import PathLike, confinement
from coevo.config.files import suggestion
from coevo.config.settings import AnySettings, GameSettings, Model, from_storage
from coevo.errors import BadInput
from coevo.game.meta_policy import Mixture, with_sources
from coevo.game.spec import DomainSpec
from coevo.records import GameResult, Position, Program, Role, Row
from coevo.runs import snapshot, trust
from coevo.runs.format import FACTS
from coevo.runs.playing import Lineup
from coevo.runs.relocation import Provenance, on_run_copies


class StoredRun:
    """A run as it stood when it was read. `Run` presents it to users, as dicts.

    Args:
        path: The run's folder.

    Attributes:
        snapshot: Its rows.
        facts: The snapshot's.
        programs: By id and in slot order, each with its latest score.
        settings: As they are stored: without secrets, and with the paths of the original files.
        sides: A game's, the rows' first. Other runs have none.

    Raises:
        BadInput: The folder holds no run, or a damaged or a newer one.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.snapshot = snapshot.read(path)
        self.facts: Row = self.snapshot.facts
        for key, kind in FACTS.items():
            if not isinstance(self.facts.get(key), kind):
                raise BadInput(f"the run in {path} is damaged: it has lost its {key}")
        try:
            self.settings = from_storage(self.facts["settings"])
        except (ValueError, TypeError, AttributeError):
            raise BadInput(
                f"cannot read the settings of the run in {path}; if a later coevo wrote it, upgrade"
            ) from None
        self.programs = {program.id: program for program in self.snapshot.programs}
        self.sides = tuple(self.settings.game.sides) if isinstance(self.settings, GameSettings) else ()

    @property
    def trusted(self) -> bool:
        """Whether the user made this run, or has said that its code may run unconfined."""
        return trust.is_known(self.facts)

    @cached_property
    def unsealed_settings(self) -> AnySettings:
        """The settings with their secrets, if the run was made on this account."""
        key = self.facts.get("sealed")
        model = home.unseal(key) if isinstance(key, str) else None
        if not model:
            return self.settings
        return self.settings.model_copy(update={"model": Model.model_validate(model)})

    @cached_property
    def runnable_settings(self) -> AnySettings:
        """The unsealed settings, leading to files that are as the run first saw them.

        Those are the originals if the run is trusted and they are unchanged, and else the run's copies.
        """
        if self.trusted and not copies.changed(self.facts):
            return self.unsealed_settings
        root = Path(tempfile.mkdtemp(prefix="coevo-")).resolve()
        atexit.register(shutil.rmtree, root, ignore_errors=True)
        return on_run_copies(self.unsealed_settings, self.facts, Provenance(self.path, self.trusted, root))

    def program(self, id: str) -> Program:
        """The program with this id. Raises BadInput if there is none."""
        if id not in self.programs:
            raise BadInput(f"the run in {self.path} has no program {id!r}{suggestion(id, self.programs)}")
        return self.programs[id]

    # All that follows raises BadInput unless the run is a game.

    @property
    def game_settings(self) -> GameSettings:
        """The `settings`, as a game's."""
        return self._of_a_game(self.settings)

    @property
    def game(self) -> GameResult:
        """The game after its last move."""
        self._of_a_game(self.settings)
        if not self.snapshot.equilibria:
            raise BadInput(f"the run in {self.path} has no payoff matrix yet")
        return self.snapshot.equilibria[-1]

    def position(self, move: int) -> Position:
        """The game after a move. Moves count from 0, or back from -1."""
        history = self.snapshot.equilibria
        if self.game and not -len(history) <= move < len(history):
            raise BadInput(f"the run in {self.path} has the moves 0 to {len(history) - 1}, and no move {move}")
        return Position.of(history[move])

    def mixtures(self, move: int = -1) -> dict[str, Mixture]:
        """The policies after a move, by name, with their programs' sources."""
        position = self.position(move)
        return with_sources(position, {id: self.programs[id].source for id in self.game["policies"]})

    def valid_source(self, id: str, side: Role) -> str:
        """The source of a program, which must be valid and play on this side."""
        program = self.program(id)
        if program.role != side or not program.valid:
            archive = self.game["policies"] if side == self.sides[0] else self.game["environments"]
            raise BadInput(f"{id} is not a valid {side}; the archive has {', '.join(archive)}")
        return program.source

    def domain_spec(self, sandbox: bool) -> DomainSpec:
        """The domain to play its programs in. Someone else's run is refused if its code would run unconfined."""
        stored = self.game_settings
        confine = confinement(sandbox)
        if not self.trusted:
            trust.check_playing(stored.model_dump(), confine, self.path)
        return DomainSpec.of(self._of_a_game(self.runnable_settings), confine)

    def lineup(self, domain: PathLike | None, move: int, sandbox: bool) -> Lineup:
        """What `coevo.evaluate` plays, given these of its arguments."""
        spec = self.domain_spec(sandbox)
        if domain not in (None, spec.name):
            raise BadInput(f"the run in {self.path} is of the domain {spec.name}, not {domain}")
        held_out = self._of_a_game(self.runnable_settings).game.held_out
        opponents = {id: program.source for id, program in self.programs.items() if program.role == self.sides[-1]}
        return Lineup(spec, self.mixtures(move), held_out, opponents, self.path)

    def _of_a_game(self, settings: AnySettings) -> GameSettings:
        if not isinstance(settings, GameSettings):
            raise BadInput(f"the run in {self.path} is a {settings.kind}, not a game; `show` gives its results")
        return settings
