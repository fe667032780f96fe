PYTHON ?= python3
BIN := .venv/bin
# Each worker starts on tests that lie together, which share their compiled code. BLAS threads
# would only compete with the other workers.
TESTING := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
SPREAD := -q -n auto --maxprocesses 4 --dist worksteal

# Without bytecode, each of the many processes that the tests start would compile every import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs tutorials test test-slow test-all test-lowest test-newest lint benchmark

demo: .venv/installed
	$(BIN)/manyarms run examples/linear.toml
	$(BIN)/manyarms run examples/continuous.toml
	$(BIN)/manyarms run examples/dueling.toml
	$(BIN)/python examples/parallel_judge.py
	$(BIN)/manyarms rank examples/prompt_votes.csv

# Builds the manual into site/, and fails on a broken link or anchor.
docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

# Rewrites the output and the pictures that the tutorials show. ONLY="tuning offer" does some.
tutorials: .venv/installed-dev
	$(BIN)/python tests/tutorials.py $(ONLY)

test: .venv/installed-dev
	$(TESTING) $(BIN)/pytest $(SPREAD) -m "not slow"

test-slow: .venv/installed-dev
	$(TESTING) $(BIN)/pytest $(SPREAD) -m slow

test-all: .venv/installed-dev
	$(TESTING) $(BIN)/pytest $(SPREAD) --durations 15

# The same tests on the oldest dependencies that pyproject.toml allows. Old libraries warn of
# their newer neighbours, so only warnings raised in our own code are errors.
test-lowest: .venv/installed-dev
	$(PYTHON) -m venv .venv-lowest
	$(BIN)/uv pip install -q -p .venv-lowest --resolution lowest-direct -e ".[cluster,optuna,parquet,postgres,serve]"
	.venv-lowest/bin/pip install -q httpx httpx2 hypothesis pytest pytest-xdist
	$(TESTING) .venv-lowest/bin/pytest $(SPREAD) -o filterwarnings="error:::manyarms.*"

# The same tests on the newest of everything, with Numba past its cap. Raise the cap if they pass.
test-newest:
	$(PYTHON) -m venv .venv-newest
	.venv-newest/bin/pip install -q --upgrade --upgrade-strategy eager -e ".[dev]"
	.venv-newest/bin/pip install -q --upgrade --pre numba
	$(TESTING) .venv-newest/bin/pytest $(SPREAD)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# ONLY="dueling linear" runs some of the sections.
benchmark: .venv-benchmarks/installed
	.venv-benchmarks/bin/python -m benchmarks $(ONLY)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv
	$(BIN)/uv pip install -q -p .venv -e ".[dev]"
	touch .venv/installed $@

.venv-benchmarks/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-benchmarks
	.venv-benchmarks/bin/pip install -q -e . -r benchmarks/requirements.txt
	touch $@
