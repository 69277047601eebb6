"""Running OpenEvolve's and ShinkaEvolve's evaluators, which expect to import the candidate, apart from it all the same.

The evaluator imports a stand-in, whose functions run in another process.

| Where it runs             | Modules                                                                |
|---------------------------|------------------------------------------------------------------------|
| The worker                | `evaluation` (start here), `rehearsal`, `interpreter`, `verdicts`      |
| The evaluator's processes | `host`, `stand_ins`, `hooks`, `bridge`, `remote`, `loans`, `printing`  |
| The candidate's processes | `server`, `candidate`, `borrowed`                                      |
| Several of these          | `workspace`, `messages`                                                |

Every Python process that an evaluator starts imports this package, so it imports nothing.
"""
