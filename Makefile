PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# What `make run` verifies and times. `make run OPS=` takes them all.
OPS ?= bias_forward conv_backward_data group_norm layer_norm layer_norm_backward
# Where `make portability` installs other OpenCL stacks, and the operators that it takes. The default is all.
STACKS ?= .stacks
PORTABILITY_OPS ?=

.PHONY: run chat test test-slow test-gpu verify lint check try-install driver
.PHONY: portability portability-pocl7 portability-rusticl portability-amd
.NOTPARALLEL:

# Sets everything up, builds the specs, verifies a few operators and prints their speed.
run: driver
	$(BIN)/codegen build specs/
	$(BIN)/codegen verify --quick $(OPS)
	$(BIN)/codegen bench $(OPS)

# Answers a prompt with a pretrained model, as in `make chat CHAT_ARGS='"What is a kernel?" --four-bits'`.
chat: $(VENV)/.extra-chat driver
	$(BIN)/codegen build examples/chat/specs --out examples/chat/chat_ops
	$(BIN)/python examples/chat/chat.py $(CHAT_ARGS)

# The tests of the generator and runtime, and the suites of a few operators.
test: $(VENV)/.extra-test driver
	$(BIN)/pytest -n auto -m 'not slow' $(PYTEST_ARGS)

# The other operators' suites, the catalogue's kernels against PyTorch, and random specs.
# PYTEST_ARGS=--exhaustive adds the cases that CI takes only a share of.
test-slow: $(VENV)/.extra-test driver
	$(BIN)/pytest -n auto -m slow $(PYTEST_ARGS)

# What only an NVIDIA GPU can show. The tests of CuPy and JAX skip unless those are installed.
test-gpu: $(VENV)/.extra-test
	$(BIN)/pytest --gpu -m gpu tests $(PYTEST_ARGS)

# Everything that the suites can check, at length.
verify: $(VENV)/.extra-oclgrind driver
	$(BIN)/codegen verify --deep
	$(BIN)/codegen verify --oclgrind

# The quick suites on PoCL 7 and on Mesa's rusticl, and each schedule's programs compiled for AMD's GPUs.
portability: portability-amd portability-rusticl portability-pocl7

portability-pocl7 portability-rusticl: portability-%: $(VENV)/.installed $(STACKS)/%.installed
	sh scripts/stack.sh run $(STACKS) $* $(BIN)/python scripts/check_stack.py $*
	sh scripts/stack.sh run $(STACKS) $* $(BIN)/codegen verify --quick $(PORTABILITY_OPS)

portability-amd: $(VENV)/.installed $(STACKS)/amd.installed
	$(BIN)/python scripts/compile_for_amd.py $(STACKS)/amd $(PORTABILITY_OPS)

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

$(STACKS)/%.installed: scripts/stack.sh
	sh scripts/stack.sh install $(STACKS) $*
	@touch $@

$(VENV)/.extra-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ $(VENV)/.installed
