PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

KERNEL := dimred_cli/kernel/cpp
FUZZ_SECONDS ?= 30
WINE_FOLDER ?= .wine
PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist loadfile

.PHONY: demo test test-arrow test-install test-oldest test-windows fuzz lint bench docs

demo: $(VENV)/.core
	$(BIN)/dimred pca sample_data/wine.csv --standardize --k auto

# Many tests start the command, which would compile its modules each time wherever Python may not cache them.
test: $(VENV)/.test
	$(BIN)/python -m compileall -q dimred_cli
	$(PYTEST)

# These are the tests that read or write text, as they run where there is no compiler.
test-arrow: $(VENV)/.test
	DIMRED_KERNEL=0 $(PYTEST) tests/kernel tests/readers tests/summary tests/writers/test_tables.py tests/writers/test_excel.py tests/commands

test-install: $(VENV)/.test
	bash tests/kernel/installs.sh $(BIN)/python

test-oldest:
	bash tests/oldest.sh $(PYTHON) $(TESTS)

test-windows: $(VENV)/.core
	bash tests/wine.sh $(BIN)/python $(WINE_FOLDER) $(TESTS)

fuzz:
	mkdir -p build
	$(CXX) -std=c++17 -O1 -g -Wall -Wextra -fsanitize=address,undefined -fno-sanitize-recover=all \
	  -I$(KERNEL) tests/kernel/fuzz.cpp -o build/fuzz
	build/fuzz $(FUZZ_SECONDS) $(FUZZ_SEED)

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
	$(BIN)/python benchmarks/storage.py
	$(BIN)/python benchmarks/one_row.py

docs: $(VENV)/.test
	$(BIN)/python docs/generate.py
	$(BIN)/python docs/stub.py
	$(BIN)/python docs/translations.py
	$(BIN)/dimred pca sample_data/wine.csv --standardize --target cultivar --plot biplot=docs/biplot.svg --quiet

$(VENV)/.core: pyproject.toml setup.py $(wildcard $(KERNEL)/*)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.core
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
