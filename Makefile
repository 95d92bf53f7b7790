PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

# Only the TypeScript SDK needs Node. Without it, that part is skipped.
HAS_NODE := $(shell command -v npm >/dev/null && node -e 'require("node:zlib").crc32("")' 2>/dev/null && echo yes)
NODE_MODULES := sdk/js/node_modules/.package-lock.json

.PHONY: run test check install

run: .venv/.runtime
	$(BIN)/toolvitals serve --demo

test: install
	$(BIN)/pytest --numprocesses 4 --dist loadgroup --no-loadscope-reorder

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint templates --check --lint --quiet
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m django makemigrations --check --dry-run --settings tests.settings_without_database
ifeq ($(HAS_NODE),yes)
	npm --prefix sdk/js run --silent check
else
	@echo "The TypeScript SDK is not checked: it needs Node 20.15 or later, and npm."
	@test -z "$(CI)"
endif

install: .venv/.dev $(if $(HAS_NODE),$(NODE_MODULES))

$(NODE_MODULES): sdk/js/package-lock.json
	cd sdk/js && npm ci --ignore-scripts --loglevel error
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Toolvitals needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable . --editable 'sdk[repair]'
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]' --editable 'sdk[repair]'
	@touch $@ .venv/.runtime
