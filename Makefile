PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
STOCKFISH_19 := @lichess-org/stockfish-web@0.5.0

.PHONY: quickstart test lint acceptance

quickstart: $(VENV)/.installed
	$(BIN)/python train.py --config configs/quickstart.yaml

test: $(VENV)/.installed-dev
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q --numprocesses 2

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

acceptance: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -m acceptance

$(VENV)/.installed: pyproject.toml
	$(PYTHON) scripts/setup_environment.py $(VENV)
	touch $@

$(VENV)/.installed-dev: pyproject.toml
	$(PYTHON) scripts/setup_environment.py $(VENV) dev
	if command -v npm >/dev/null; then npm install --prefix $(VENV) --no-save --no-audit --no-fund $(STOCKFISH_19); fi
	touch $@ $(VENV)/.installed
