PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
OLDEST := 3.11
NEWEST := 3.14

.PHONY: setup example test lint bench docs python-range

setup: .venv/.has-run

example: setup
	$(BIN)/snakemake --cores 8

test: .venv/.has-test
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/.has-lint node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	npm run --silent lint

bench: .venv/.has-bench
	$(BIN)/python -m benchmarks $(AREAS)

docs: setup
	$(BIN)/python docs/generate.py

python-range:
	echo $(OLDEST) $(NEWEST)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; v = "%d.%02d" % sys.version_info[:2]; "$(OLDEST)" <= v <= "$(NEWEST)" \
	or sys.exit("Python $(OLDEST) to $(NEWEST) is needed, but $(PYTHON) is %s. " % v \
	+ "Name another with PYTHON=..., or see workflow/environment.yaml.")'
	$(PYTHON) -m venv .venv

node_modules/.package-lock.json: package-lock.json
	npm ci --silent

.venv/.has-run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
