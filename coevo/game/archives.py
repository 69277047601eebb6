"""Each side's archive, the payoff matrix between them, and its solution."""

from dataclasses import replace
from itertools import product

import numpy as np

from coevo.config.settings import GameSettings
from coevo.game import jobs
from coevo.game.matches import distinct_episodes, match, mirrored
from coevo.game.move import Entry, Move, Seeds
from coevo.game.solvers import SOLVERS, Array, best_single, solve
from coevo.game.spec import DomainSpec
from coevo.protocols import Payoffs
from coevo.records import Position, Program, Role, Score, Slot, Solution, digest
from coevo.sandbox.workers import Pool
from coevo.search.journal import RunJournal
from coevo.variation.syntax import shape

_COMPANION = "witness"  # the operator of a program that came with one of the other side


class Archives:
    """The state of a game. In a symmetric one, the rows and the columns are one archive.

    Attributes:
        programs: By side, oldest first.
        matrix: The rows' mean payoffs, as of the last `solve`.
        position: How the game stood then.
    """

    position: Position

    def __init__(
        self, settings: GameSettings, spec: DomainSpec, workers: Pool, journal: RunJournal, inherited: int
    ) -> None:
        """`inherited` is the number of programs from an earlier run, which have the first slots of round 1."""
        self.programs: dict[Role, list[Program]] = {side: [] for side in settings.game.sides}
        self.matrix: Array = np.zeros((0, 0))
        self._settings = settings
        self._game = settings.game
        self._spec = spec
        self._workers = workers
        self._journal = journal
        self._inherited = inherited
        self._seeds = Seeds.of(settings)
        self._entries: dict[str, Entry] = {}
        self._cells: dict[tuple[str, str], float] = {}  # by the row's id and the column's
        self._solution = Solution(0.0, 0.0, [], [])
        self._rows = self.programs[self._game.rows]
        self._columns = self.programs[self._game.columns]

    def add(self, program: Program) -> None:
        """Archive a program. Raises Invalid if it fails the domain's gates."""
        rivals = [rival.source for rival in self.programs[self._game.opponent_of(program.role)]]
        weights = self._answered(program.role, self._solution)
        likeliest = rivals[int(np.argmax(weights))] if weights else None
        arguments = (program.role, program.source, self._seeds, rivals[::-1], likeliest)
        entry = self._workers.submit(jobs.enter, self._spec, *arguments).result()
        if entry.pictures:
            self._journal.add_pictures(program.id, entry.pictures)
        self._entries[program.id] = replace(entry, pictures=())
        self.programs[program.role].append(program)

    def add_companion(self, program: Program, round: int) -> None:
        """Archive what an archived program has brought for the other side, unless that side has it already."""
        source = self._entries[program.id].companion
        side = self._game.opponent_of(program.role)
        if not source or shape(source).fingerprint in (shape(old.source).fingerprint for old in self.programs[side]):
            return
        slot = Slot(max(1, round), side, 0, self._inherited + self.programs[program.role].index(program))
        files = self._spec.load().briefs[side].files(source, side)
        companion = Program(slot, files, (program.id,), _COMPANION, Score())
        self.add(companion)
        self._journal.add_programs([companion], 0)  # like a seed, it has no scores until a search measures it

    def solve(self, round: int, side: Role) -> None:
        """Play the new cells, solve the game, and store how it stands after that side's move."""
        self._fill_cells()
        self.matrix = np.array([[self._cell(row, column) for column in self._columns] for row in self._rows])
        self._solution = solve(self.matrix, self._game.solver)
        merits = self._merits()
        self.position = Position(
            round,
            side,
            [row.id for row in self._rows],
            [column.id for column in self._columns],
            self.matrix.tolist(),
            self._solution,
            constant=[id for id, entry in self._entries.items() if self._is_constant(entry)],
            champion=self._rows[best_single(self.matrix, merits)].id if merits else None,
        )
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
        )
        leader = self._leader(side)
        return Move(round, payoffs, self.matrix, dict(self._entries), leader, self._seeds, self._settings)

    def _mixtures(self, opponent: str) -> Solution:
        """By a side's setting `opponent`: the game's solution, or a simpler pair of mixtures."""
        if opponent == "mixture":
            return self._solution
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

    def _merits(self) -> list[tuple[float, ...]]:
        """What decides between rows that tie: the payoff against the columns' seed, and then having won a search.

        Of two that have, the later has beaten the earlier there, while a companion has joined with no contest.
        """
        if self._game.scoring == 1:
            return []
        return [(self.matrix[at, 0], row.operator != _COMPANION) for at, row in enumerate(self._rows)]

    def _fill_cells(self) -> None:
        """A cell is played once, whatever programs have its two sources. A symmetric game plays half of them."""
        pairs = [
            (row, column)
            for (i, row), (j, column) in product(enumerate(self._rows), enumerate(self._columns))
            if (row.id, column.id) not in self._cells and (i > j or not self._game.symmetric)
        ]
        limits = [float(limit) for _, limit in self._spec.limits]  # a default of 10 is 10.0 once it has been stored
        keys = [digest(row.source, column.source, self._seeds.payoff, limits) for row, column in pairs]
        payoffs = {key: payoff for key in keys if (payoff := self._journal.cell(key)) is not None}
        missing = {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in payoffs}
        playing = {}
        for key, (row, column) in missing.items():
            episodes = match(self._entries[column.id].player, self._seeds.payoff)
            playing[key] = self._workers.submit(jobs.play, self._spec, self._entries[row.id].player, [episodes])
        for key, (row, column) in missing.items():
            [outcomes] = playing[key].result()
            payoffs[key] = self._journal.add_cell(key, row.id, column.id, outcomes)
        for key, (row, column) in zip(keys, pairs, strict=True):
            self._cells[row.id, column.id] = payoffs[key]

    def _cell(self, row: Program, column: Program) -> float:
        if (row.id, column.id) in self._cells:
            return self._cells[row.id, column.id]
        payoff_range = self._spec.load().payoff_range  # the game is symmetric
        if row is column:
            return sum(payoff_range) / 2
        return float(mirrored(self._cells[column.id, row.id], payoff_range))

    def _is_constant(self, entry: Entry) -> bool:
        return distinct_episodes(match(entry.player, self._seeds.both)) == 1
