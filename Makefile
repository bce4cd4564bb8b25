PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Two test processes have a core each, so a library's idle threads must sleep, and not spin.
PYTEST := OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2

.PHONY: demo docs test test-all lint install

demo: install
	$(BIN)/photonas search digits

test: install
	$(PYTEST) -m "not slow"

test-all: install
	$(PYTEST)

docs: install
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/site

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

# uv installs torch in a fraction of pip's time.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[dev]"
	$(BIN)/python -m compileall -q photonas plugins
	touch $@
