"""The cells of a game's payoff matrix, each of which is played once."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from coevo.config.settings import Game
from coevo.game import jobs
from coevo.game.matches import match, mirrored
from coevo.game.move import Entry
from coevo.game.solvers import Array
from coevo.game.spec import DomainSpec
from coevo.records import Outcome, PlayedCell, Program, digest
from coevo.sandbox.workers import Pool
from coevo.search.journal import RunJournal

_FULL_CELLS = 50  # a newcomer plays about as many episodes as this many whole cells have, however large the archive
_FEWEST_EPISODES = 4
_JOBS_A_ROW = 8


class _Due(NamedTuple):
    """A cell that is to be played, on the first `episodes` of the payoff seeds."""

    row: int
    column: int
    episodes: int
    key: str


class Cells:
    """The rows' mean payoffs. A symmetric game plays those below the diagonal, and mirrors them.

    In a large archive, a cell with a program that is out of play gets fewer episodes. It is played in full once both
    its programs have weight, so the game's value never rests on such a cell.

    Attributes:
        matrix: As of the last `fill`.
    """

    def __init__(self, game: Game, spec: DomainSpec, seeds: range, workers: Pool, journal: RunJournal) -> None:
        self.matrix: Array = np.zeros((0, 0))
        self._episodes = np.zeros((0, 0), int)  # behind each cell
        self._game = game
        self._spec = spec
        self._seeds = seeds
        self._workers = workers
        self._journal = journal
        self._limits = [float(limit) for _, limit in spec.limits]  # a default of 10 is 10.0 once it has been stored

    def fill(
        self,
        rows: Sequence[Program],
        columns: Sequence[Program],
        entries: Mapping[str, Entry],
        in_play: Collection[str],
    ) -> bool:
        """Play what is missing, and return whether that has changed the matrix.

        Args:
            rows: Their archive, which only ever grows.
            columns: Likewise.
            entries: Of both, by id.
            in_play: The ids of the programs between which cells have all their episodes.
        """
        before = self.matrix
        growth = ((0, len(rows) - before.shape[0]), (0, len(columns) - before.shape[1]))
        self.matrix = np.pad(before, growth)
        self._episodes = np.pad(self._episodes, growth)
        due = self._due(rows, columns, in_play)
        missing = {cell.key: cell for cell in due if self._journal.cell(cell.key) is None}
        for batch, job in list(self._start(list(missing.values()), rows, columns, entries)):
            played = zip(batch, job.result(), strict=True)
            self._journal.add_cells(
                [PlayedCell(cell.key, rows[cell.row].id, columns[cell.column].id, result) for cell, result in played]
            )
        for cell in due:
            self.matrix[cell.row, cell.column] = self._journal.cell(cell.key)
            self._episodes[cell.row, cell.column] = cell.episodes
        if self._game.symmetric:
            self._mirror()
        return not np.array_equal(before, self.matrix)

    def _due(self, rows: Sequence[Program], columns: Sequence[Program], in_play: Collection[str]) -> list[_Due]:
        full = np.outer([row.id in in_play for row in rows], [column.id in in_play for column in columns])
        wanted = np.where(full, len(self._seeds), self._fewer_episodes())
        is_due = (self._episodes == 0) | (full & (self._episodes < wanted))
        if self._game.symmetric:
            is_due = np.tril(is_due, -1)
        return [
            _Due(row, column, episodes, self._key(rows[row], columns[column], episodes))
            for (row, column), episodes in zip(np.argwhere(is_due).tolist(), wanted[is_due].tolist(), strict=True)
        ]

    def _fewer_episodes(self) -> int:
        """Those of a new cell with a program that is out of play."""
        whole = len(self._seeds)
        if self._game.scoring == 1:
            return whole
        return min(whole, max(_FEWEST_EPISODES, whole * _FULL_CELLS // max(self.matrix.shape)))

    def _key(self, row: Program, column: Program, episodes: int) -> str:
        """It is the same for any programs with these two sources. That of a partial cell ends in its episodes."""
        key = digest(row.source, column.source, self._seeds, self._limits)
        return key if episodes == len(self._seeds) else f"{key}/{episodes}"

    def _start(
        self, cells: Sequence[_Due], rows: Sequence[Program], columns: Sequence[Program], entries: Mapping[str, Entry]
    ) -> Iterator[tuple[list[_Due], Future[list[list[Outcome]]]]]:
        """Submit each row's cells in a few jobs, so that all workers have some, and none is a job for a trifle."""
        by_row: dict[int, list[_Due]] = {}
        for cell in cells:
            by_row.setdefault(cell.row, []).append(cell)
        for row, of_the_row in by_row.items():
            for first in range(min(_JOBS_A_ROW, len(of_the_row))):
                batch = of_the_row[first::_JOBS_A_ROW]
                matches = [
                    match(entries[columns[cell.column].id].player, self._seeds[: cell.episodes]) for cell in batch
                ]
                yield batch, self._workers.submit(jobs.play, self._spec, entries[rows[row].id].player, matches)

    def _mirror(self) -> None:
        payoff_range = self._spec.load().payoff_range
        above = np.triu_indices(len(self.matrix), 1)
        self.matrix[above] = mirrored(self.matrix.T[above], payoff_range)
        np.fill_diagonal(self.matrix, sum(payoff_range) / 2)
