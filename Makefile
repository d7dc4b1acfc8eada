PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Only those that the tests use. The frameworks bring more, which add seconds to each start.
PLUGINS := --disable-plugin-autoload -p asyncio -p benchmark -p hypothesispytest -p syrupy -p timeout -p xdist

.PHONY: chat web serve support test lint docs bench

chat: $(VENV)/.local
	@$(BIN)/routing-client chat $(ARGS)

web: $(VENV)/.local $(VENV)/.gateway
	@$(BIN)/routing-client web $(ARGS)

serve: $(VENV)/.local $(VENV)/.gateway
	@$(BIN)/routing-client serve $(ARGS)

support: $(VENV)/.local $(VENV)/.gateway
	@$(BIN)/python examples/support_service/app.py

test: $(VENV)/.dev
	@# Many tests start a process, which is slow where Python may not cache its bytecode.
	@$(BIN)/python -m compileall -q routing_client adapters history
	$(BIN)/python -m pytest $(PLUGINS) --numprocesses auto --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/python -m mkdocs build

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.turns $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one: make PYTHON=python3.12 ...")'
	@$(PYTHON) -m venv $(VENV)

# Each marker file stands for the extra of the same name.
$(VENV)/.local $(VENV)/.gateway $(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	@echo "Installing routing-client[$*] into $(VENV). This takes a few minutes the first time." >&2
	@$(INSTALL) --editable ".[$*]" >&2
	@touch $@
