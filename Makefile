PYTHON ?= python3
VENV ?= .venv
BIN = $(abspath $(VENV))/bin
WINDOWS ?= $(CURDIR)/.venv-windows
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

# Without cached bytecode, every process of the tests compiles tackroom again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-outside test-wine lint snapshots catalogue soak bench compare-dsh

$(VENV)/.core: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	touch $@

$(VENV)/.dev: $(VENV)/.core
	$(INSTALL) -e '.[dev]'
	touch $@

# Works on a copy, so that the example and your own home stay as they are.
demo: export TACKROOM_HOME = $(CURDIR)/build/demo/home
demo: export PATH := $(BIN):$(PATH)
demo: $(VENV)/.core
	@rm -rf build/demo && mkdir -p build && cp -R examples/four-layers build/demo
	cd build/demo && tackroom lock -p profile --patch cli.yml
	cd build/demo && tackroom why -p profile --patch cli.yml tickets config.limit
	cd build/demo/workspace && tackroom run -p ../profile --locked "Which tickets are open?"
	cd build/demo && tackroom session show last

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto $(ARGS)

$(VENV)/old-mcp/.ready: tests/outside/old_mcp.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(VENV)/kubernetes/.ready: tests/outside/kubernetes.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

# Against real programs of others, which this and `.ci/run` install.
test-outside: export OLD_MCP_PYTHON = $(abspath $(VENV))/old-mcp/bin/python
test-outside: export KUBERNETES_VALIDATE = $(abspath $(VENV))/kubernetes/bin/kubernetes-validate
test-outside: export NO_FORKS = 1
test-outside: $(VENV)/kubernetes/.ready
test-outside: $(VENV)/.dev $(VENV)/old-mcp/.ready
	$(BIN)/python -m pytest tests/outside/*.py $(ARGS)

# Windows' own build of Python, from conda-forge. It needs `micromamba`.
$(WINDOWS)/python.exe:
	micromamba create --yes --quiet --prefix $(WINDOWS) --channel conda-forge --override-channels \
		--platform win-64 python=3.11

# pip would choose dependencies for this system, so uv installs them.
$(WINDOWS)/.core: $(WINDOWS)/python.exe $(VENV)/.core
	$(INSTALL) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --python-platform windows \
		--python-version 3.11 --only-binary :all: --target $(WINDOWS)/Lib/site-packages \
		-c constraints.txt -r pyproject.toml
	touch $@

test-wine: $(VENV)/.dev $(WINDOWS)/.core
	ln -sfn $(CURDIR) $(WINDOWS)/Lib/site-packages/tackroom
	TACKROOM_WINDOWS_PYTHON=$(WINDOWS)/python.exe $(BIN)/python -m pytest tests/wine/test_*.py $(ARGS)

# mypy cannot follow setuptools' package-dir, so it gets a link named after the package.
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .mypy_root && ln -sfn .. .mypy_root/tackroom
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

snapshots: $(VENV)/.dev
	$(BIN)/python -m pytest tests/distros --snapshot-update

catalogue: $(VENV)/.core
	$(BIN)/tackroom plugins --format markdown > docs/reference/plugins.md

soak: $(VENV)/.dev
	TACKROOM_SOAK=1 $(BIN)/python -m pytest -n auto tests/soak

bench: $(VENV)/.dev
	$(BIN)/python tests/benchmarks/bench.py $(ARGS)

compare-dsh: $(VENV)/.dev
	$(BIN)/python tests/benchmarks/compare_dsh.py $(ARGS)
