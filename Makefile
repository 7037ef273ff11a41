PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# Many tests start Python, which would otherwise compile the project again each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint schemas bench-env

demo: .venv/.base
	$(BIN)/acm demo

# Many tests wait for a process or a browser, so two cores keep three workers busy.
test: .venv/.dev
	$(BIN)/python -m pytest -n 3 --dist loadfile --no-loadscope-reorder

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m acm_schemas.publish --check schemas

schemas: .venv/.base
	$(BIN)/python -m acm_schemas.publish schemas

bench-env: .venv/.dev
	$(INSTALL) '.[bench]'

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[mcp,postgres,serve,temporal,otel,dev]'
	@touch $@ .venv/.base
