PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# What `make run` verifies and times. `make run OPS=` takes them all.
OPS ?= bias_forward conv_backward_data group_norm layer_norm layer_norm_backward

.PHONY: run test test-slow test-gpu verify lint check try-install driver
.NOTPARALLEL:

# Sets everything up, builds the specs, verifies a few operators and prints their speed.
run: driver
	$(BIN)/codegen build specs/
	$(BIN)/codegen verify --quick $(OPS)
	$(BIN)/codegen bench $(OPS)

# The tests of the generator and runtime, and the suites of a few operators that have every schedule.
test: $(VENV)/.extra-test driver
	$(BIN)/pytest -n auto -m 'not slow' $(PYTEST_ARGS)

# The rest: every other operator's suite, the catalogue's kernels against PyTorch, and random specs.
test-slow: $(VENV)/.extra-test driver
	$(BIN)/pytest -n auto -m slow $(PYTEST_ARGS)

# What only an NVIDIA GPU can show. The tests of CuPy and JAX skip unless those are installed.
test-gpu: $(VENV)/.extra-test
	$(BIN)/pytest --gpu -m gpu tests $(PYTEST_ARGS)

# Everything that the suites can check, at length.
verify: $(VENV)/.extra-oclgrind driver
	$(BIN)/codegen verify --deep
	$(BIN)/codegen verify --oclgrind

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Fails if generated/ is not what the specs give.
check: $(VENV)/.installed
	$(BIN)/codegen build specs/ --check

# Installs a wheel, and then a git URL, each into a new environment, and uses it in an empty folder.
try-install: driver
	sh scripts/try-install.sh $(BIN)/python

driver: $(VENV)/.installed
	@sh scripts/ensure-driver.sh $(BIN)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("opsmith needs Python 3.11 or later: name one, as in `make run PYTHON=python3.12`")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.extra-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ $(VENV)/.installed
