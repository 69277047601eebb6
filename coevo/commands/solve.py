"""`coevo solve`: the equilibrium of a file or a matrix."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from coevo.config.arguments import PathLike
from coevo.config.payoff_table import check_size, read_table
from coevo.errors import BadInput
from coevo.game import solvers
from coevo.records import Equilibrium


def solve(payoff: PathLike | ArrayLike) -> Equilibrium:
    """The leximin equilibrium of a zero-sum game, given as a CSV file or a matrix.

    Args:
        payoff: The rows' payoffs, which the rows maximise and the columns minimise.

    Raises:
        BadInput: It is not a table of finite numbers, or is too large.
    """
    rows = None
    columns = None
    if isinstance(payoff, str | os.PathLike):
        payoff, rows, columns = read_table(Path(payoff))
    try:
        matrix = np.array(payoff, np.float64)
    except (TypeError, ValueError):
        matrix = np.zeros(0)  # which is refused below
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise BadInput("a payoff matrix must be a table of finite numbers, with rows of one length")
    check_size(*matrix.shape)
    rows = rows or [f"row {number + 1}" for number in range(matrix.shape[0])]
    columns = columns or [f"column {number + 1}" for number in range(matrix.shape[1])]
    return solvers.solve(matrix).as_result(rows, columns)
