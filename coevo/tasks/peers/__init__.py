"""OpenEvolve's and ShinkaEvolve's evaluators, which expect to import the candidate, kept apart from it all the same.

In the worker: `evaluation`, `rehearsal`, `verdicts`. In the evaluator's processes: `host`, `stand_ins`, `hooks`,
`bridge`, `loans`. In the candidate's: `candidate`. Anywhere: `site`.

Every Python process that an evaluator starts imports this package, so it stays empty.
"""
