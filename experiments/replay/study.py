"""A [learner] experiment: every arm on every seed."""

from collections.abc import Sequence
from concurrent.futures import as_completed

from coevo.config.settings import Limits
from coevo.errors import BadInput, RunFailed
from coevo.records import Program
from coevo.runs.snapshot import read
from coevo.sandbox.workers import Pool
from coevo.search.engine import Engine
from coevo.search.hooks import NamedMethod
from coevo.tasks.probes import sandbox_of

from .problem import LearnerSpec, Problem
from .settings import Learner
from .summary import measures
from .training import train

_MOST_SEEDS = 10_000  # the limit of `learner.seeds`


class Study:
    """The plan of a learner's run. It proposes no programs and asks no model."""

    operators: Sequence[str] = ()
    methods: Sequence[NamedMethod] = ()
    notes: Sequence[str] = ()
    proposals = 0
    asks = False

    def __init__(self, learner: Learner, seed: int, limits: Limits, confine: bool, workers: Pool) -> None:
        self._workers = workers
        self._spec = LearnerSpec(learner, limits, confine)
        first = seed * _MOST_SEEDS  # runs with other seeds share no trial
        self._trials = [(arm, first + at) for at in range(learner.seeds) for arm in dict.fromkeys(learner.arms)]
        try:
            self.protections = workers.submit(_try_out, self._spec).result()
        except RunFailed as error:
            raise BadInput(str(error)) from None

    def play(self, inherited: Sequence[Program], engine: Engine) -> None:
        done = read(engine.journal.folder).under("trial")
        wanted = [(arm, seed) for arm, seed in self._trials if f"{arm} {seed}" not in done]
        engine.reporter.stage("training", len(wanted))
        for job in as_completed([self._workers.submit(train, self._spec, *trial) for trial in wanted]):
            trial = job.result()
            engine.journal.add_facts({f"trial/{trial['arm']} {trial['seed']}": trial | measures(trial)})
            engine.advance(1)


def _try_out(spec: LearnerSpec) -> dict[str, bool]:
    """Check the sandbox and the problem before any training, and return the sandbox's protections."""
    sandbox = sandbox_of(spec.limits, spec.confine)
    sandbox.check()
    problem = Problem(spec)
    for shifted in {False, problem.shifts}:
        problem.score([(task, (0,) * problem.length) for task in range(problem.tasks)], shifted)
    return sandbox.protections()
