"""Each side's archive, the payoff matrix between them, and its solution."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from coevo.config.settings import GameSettings
from coevo.game import jobs
from coevo.game.capabilities import Exploitable
from coevo.game.cells import Cells
from coevo.game.matches import distinct_episodes, match, mirrored
from coevo.game.meta_policy import mixtures
from coevo.game.move import Entry, Move, Seeds
from coevo.game.solvers import EQUILIBRIUM_SOLVERS, SOLVERS, Array, balanced, best_single, concentrated, solve
from coevo.game.spec import DomainSpec
from coevo.protocols import Payoffs
from coevo.records import Position, Program, Role, Score, Slot, Solution
from coevo.sandbox.workers import Pool
from coevo.search.journal import RunJournal
from coevo.variation.syntax import shape

_COMPANION = "witness"  # the operator of a program that came with one of the other side


class Archives:
    """The state of a game. In a symmetric one, the rows and the columns are one archive.

    Attributes:
        programs: By side, oldest first.
        position: How the game stood at the last `solve`.
    """

    position: Position

    def __init__(
        self, settings: GameSettings, spec: DomainSpec, workers: Pool, journal: RunJournal, inherited: int
    ) -> None:
        """`inherited` is the number of programs from an earlier run, which have the first slots of round 1."""
        self.programs: dict[Role, list[Program]] = {side: [] for side in settings.game.sides}
        self._settings = settings
        self._game = settings.game
        self._spec = spec
        self._workers = workers
        self._journal = journal
        self._inherited = inherited
        self._seeds = Seeds.of(settings)
        self._entries: dict[str, Entry] = {}
        self._players: set[tuple[Role, object]] = set()  # those that can be hashed, with their sides
        self._cells = Cells(settings.game, spec, self._seeds.payoff, workers, journal)
        self._solution = Solution(0.0, 0.0, [], [])  # as the solver gave it, which is what search answers
        self._rows = self.programs[self._game.rows]
        self._columns = self.programs[self._game.columns]

    @property
    def matrix(self) -> Array:
        """The rows' mean payoffs, as of the last `solve`."""
        return self._cells.matrix

    def add(self, program: Program) -> bool:
        """Archive a program and return True, unless it prepares to the same player as one that is archived.

        Raises:
            Invalid: It fails the domain's gates.
        """
        rivals = [rival.source for rival in self.programs[self._game.opponent_of(program.role)]]
        weights = self._answered(program.role, self._solution)
        likeliest = rivals[int(np.argmax(weights))] if weights else None
        arguments = (program.role, program.source, self._seeds, rivals[::-1], likeliest)
        entry = self._workers.submit(jobs.enter, self._spec, *arguments).result()
        with suppress(TypeError):  # a player that cannot be hashed counts as new
            if (program.role, entry.player) in self._players:
                return False
            self._players.add((program.role, entry.player))
        if entry.pictures:
            self._journal.add_pictures(program.id, entry.pictures)
        self._entries[program.id] = replace(entry, pictures=())
        self.programs[program.role].append(program)
        return True

    def add_companion(self, program: Program, round: int) -> None:
        """Archive what an archived program has brought for the other side, unless that side has it already."""
        source = self._entries[program.id].companion
        side = self._game.opponent_of(program.role)
        if not source or shape(source).fingerprint in (shape(old.source).fingerprint for old in self.programs[side]):
            return
        slot = Slot(max(1, round), side, 0, self._inherited + self.programs[program.role].index(program))
        files = self._spec.load().briefs[side].files(source, side)
        companion = Program(slot, files, (program.id,), _COMPANION, Score())
        if self.add(companion):
            self._journal.add_programs([companion], 0)  # like a seed, it has no scores until a search measures it

    def solve(self, round: int, side: Role) -> None:
        """Play the new cells, solve the game, and store how it stands after that side's move."""
        down, across = self.matrix.shape
        newcomers = [*self._rows[down:], *self._columns[across:]]
        in_play = self._weighted() | {program.id for program in newcomers}
        while self._cells.fill(self._rows, self._columns, self._entries, in_play):
            self._solution = solve(self.matrix, self._game.solver)
            in_play = self._weighted()
        merits = self._merits()
        position = Position(
            round,
            side,
            [row.id for row in self._rows],
            [column.id for column in self._columns],
            self.matrix.tolist(),
            self._reported(merits),
            constant=[id for id, entry in self._entries.items() if self._is_constant(entry)],
            champion=self._rows[best_single(self.matrix, merits)].id if merits else None,
            balanced=self._rows[balanced(self.matrix, merits)].id if self._game.has_balanced else None,
        )
        self.position = replace(position, exploitability=self._exploitability(position, self._rows[down:]))
        self._journal.add_position(self.position)

    def move(self, round: int, side: Role) -> Move:
        """What a side knows as its turn begins."""
        settings = self._game.side(side)
        is_rows = side == self._game.rows
        payoffs = Payoffs(
            side,
            archive=list(self.programs[side]),
            opponents=list(self.programs[self._game.opponent_of(side)]),
            matrix=self.matrix.copy() if is_rows else mirrored(self.matrix.T, self._spec.load().payoff_range),
            weights=self._answered(side, self._mixtures(settings.opponent)),
            objectives=self._game.directions(side),
            settings=settings,
            payoff_range=self._spec.load().payoff_range,
        )
        leader = self._leader(side)
        members = self._members(side)
        return Move(round, payoffs, self.matrix, dict(self._entries), leader, members, self._seeds, self._settings)

    def _mixtures(self, opponent: str) -> Solution:
        """By a side's setting `opponent`: the game's solution, or another pair of mixtures."""
        if opponent == "mixture":
            return self._solution
        if opponent == "mixture+balanced":  # the program that a run is judged by must face attacks of its own
            rows = _half_on(balanced(self.matrix), self._solution.row_weights)
            columns = _half_on(balanced(-self.matrix.T), self._solution.column_weights)
        else:
            rows, columns = SOLVERS[opponent](self.matrix)
        return replace(self._solution, row_weights=rows.tolist(), column_weights=columns.tolist())

    def _answered(self, side: Role, solution: Solution) -> list[float]:
        """The weights of the other side."""
        return solution.column_weights if side == self._game.rows else solution.row_weights

    def _leader(self, side: Role) -> Program:
        """The archived program with the best mean payoff. Of equals, the one with more merit, and then the newest."""
        is_rows = side == self._game.rows
        means = self.matrix.mean(axis=1) if is_rows else -self.matrix.mean(axis=0)
        merits = self._merits() if is_rows else []
        ranks = [(mean, merits[at] if merits else (), at) for at, mean in enumerate(means)]
        return self.programs[side][max(ranks)[-1]]

    def _members(self, side: Role) -> list[Program]:
        """The programs in that side's mixture, the heaviest first."""
        weights = np.round(self._answered(self._game.opponent_of(side), self._solution), 9)  # equal ones stay equal
        return [self.programs[side][at] for at in np.argsort(-weights, kind="stable") if weights[at]]

    def _merits(self) -> list[tuple[float, ...]]:
        """What decides between rows that tie: the payoff against the columns' seed, and then having won a search.

        Of two that have, the later has beaten the earlier there, while a companion has joined with no contest.
        """
        if self._game.scoring == 1:
            return []
        return [(self.matrix[at, 0], row.operator != _COMPANION) for at, row in enumerate(self._rows)]

    def _weighted(self) -> set[str]:
        """The ids of the programs that have weight. Those that have joined since the last solution have none."""
        rows = zip(self._rows, self._solution.row_weights, strict=False)
        columns = zip(self._columns, self._solution.column_weights, strict=False)
        return {program.id for program, weight in (*rows, *columns) if weight}

    def _reported(self, merits: list[tuple[float, ...]]) -> Solution:
        """The solution, in which one row stands for all that have its payoffs.

        Search goes on answering them all, since a response may yet tell them apart.
        """
        if self._game.scoring == 1 or self._game.solver not in EQUILIBRIUM_SOLVERS:
            return self._solution
        rows = concentrated(self._solution.row_weights, self.matrix, merits)
        columns = rows if self._game.symmetric else self._solution.column_weights
        return replace(self._solution, row_weights=rows, column_weights=columns)

    def _exploitability(self, position: Position, new_rows: list[Program]) -> dict[str, float]:
        """That of each mixture by its name, and of each new row by its id, if the domain can work it out."""
        if not isinstance(self._spec.load(), Exploitable):
            return {}
        measured = mixtures(position) | {row.id: {row.id: 1.0} for row in new_rows}
        players = [self._entries[id].player for id in position.rows]
        weights = [[mixture.get(id, 0.0) for id in position.rows] for mixture in measured.values()]
        figures = self._workers.submit(jobs.exploitability, self._spec, players, weights).result()
        return dict(zip(measured, figures, strict=True))

    def _is_constant(self, entry: Entry) -> bool:
        return distinct_episodes(match(entry.player, self._seeds.both)) == 1


def _half_on(place: int, weights: Sequence[float]) -> Array:
    halved: Array = np.array(weights) / 2
    halved[place] += 0.5
    return halved
