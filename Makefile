# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of processes, which should not each compile the source.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --dist worksteal

.PHONY: demo test test-slow lint bench

demo: .venv/installed
	$(BIN)/coevo run maze $(ARGS)

test: .venv/installed-dev
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: .venv/installed-dev
	$(PYTEST) -m slow $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict coevo environments analysis experiments/replay/*.py
	for file in experiments/*/*/evaluate.py experiments/*/*/score.py experiments/*/*/game.py experiments/*/*/problem.py; do $(BIN)/mypy --strict --no-namespace-packages $$(dirname $$file)/*.py || exit 1; done
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-dev
	$(BIN)/python experiments/benchmarks/rollouts.py
	$(BIN)/python experiments/benchmarks/solver.py
	$(BIN)/python experiments/benchmarks/maze_seeds.py
	$(BIN)/python experiments/benchmarks/continuous_rollouts.py
	$(BIN)/python experiments/benchmarks/domain_seeds.py navigation
	$(BIN)/python experiments/benchmarks/domain_seeds.py driving
	$(BIN)/python experiments/benchmarks/published_suites.py packing
	$(BIN)/pip install --quiet --no-deps jaxued
	$(BIN)/python experiments/benchmarks/published_suites.py maze-partial
	$(BIN)/coevo sweep driving --seeds 10 --out runs/driving-sweep
	$(BIN)/python experiments/benchmarks/mixture_gain.py runs/driving-sweep
	$(BIN)/python experiments/benchmarks/known_front.py
	$(BIN)/python experiments/benchmarks/compiler_tests.py
	$(BIN)/python experiments/benchmarks/throughput.py
	$(BIN)/python experiments/benchmarks/memory_lookup.py
	$(BIN)/python experiments/benchmarks/skill_seeds.py
	$(BIN)/python experiments/benchmarks/intervals.py
	$(BIN)/python experiments/benchmarks/large_report.py
	$(BIN)/python experiments/benchmarks/exported.py
	$(BIN)/python experiments/benchmarks/step_time.py
	$(BIN)/python experiments/benchmarks/throws.py
	$(BIN)/python experiments/benchmarks/greenberg.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("coevo needs Python 3.11 or later: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev,local,cluster,games,highway]'
	touch $@ .venv/installed
