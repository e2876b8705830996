PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench docs

demo: $(VENV)/.core
	$(BIN)/dimred pca sample_data/wine.csv --standardize --k auto

test: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist loadfile

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An installed package has its bytecode compiled, as the peers do.
bench: $(VENV)/.bench
	bash benchmarks/install_r.sh
	$(BIN)/python -m compileall -q dimred_cli
	$(BIN)/python benchmarks/speed.py

docs: $(VENV)/.plot
	$(BIN)/python docs/generate.py
	$(BIN)/dimred pca sample_data/wine.csv --standardize --target cultivar --plot biplot=docs/biplot.svg --quiet

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench $(VENV)/.plot: $(VENV)/.%: $(VENV)/.core
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
