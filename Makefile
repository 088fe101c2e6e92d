VENV ?= .venv
PIP = $(VENV)/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt
# The end-to-end tests mostly wait, so more workers than cores is quicker.
PYTEST = $(VENV)/bin/pytest --numprocesses 10 --dist loadgroup --no-loadscope-reorder
# Without bytecode, each process that a test starts would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint soak mutants bench install uninstall install-user uninstall-user deb

run: $(VENV)/.runtime
	exec $(VENV)/bin/quzenixd serve -c config.example.yaml

test: $(VENV)/.dev
	$(PYTEST) $(ARGS)

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --strict
	$(VENV)/bin/lint-imports

soak: $(VENV)/.dev
	SIMULATION_SEEDS=0-199 $(PYTEST) --quiet tests/sim/test_histories.py
	$(PYTEST) --soak $(ARGS)

# mutmut would keep its verdicts although the tests have changed.
mutants: $(VENV)/.mutants
	rm -rf .mutants
	$(VENV)/bin/python -m tests.mutants $(ARGS)

bench: $(VENV)/.dev .venv-peers/.ready
	$(VENV)/bin/python -m tests.bench $(ARGS)

install uninstall:
	@packaging/install.sh $@

install-user uninstall-user:
	@packaging/install-user.sh $(@:-user=)

deb:
	@packaging/deb/build.sh

$(VENV)/.runtime: pyproject.toml constraints.txt
	$(or $(PYTHON),python3) -m venv $(VENV)
	$(PIP) --editable .
	@touch $@

# Collecting compiles the tests once, which every worker of the first run would otherwise do.
$(VENV)/.dev: $(VENV)/.runtime
	$(PIP) --editable '.[dev]'
	-@$(VENV)/bin/pytest --collect-only >/dev/null
	@touch $@

$(VENV)/.mutants: $(VENV)/.dev
	$(PIP) --editable '.[mutants]'
	@touch $@

.venv-peers/.ready: tests/bench/requirements.txt
	$(or $(PYTHON),python3) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
