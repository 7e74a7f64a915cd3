ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
LOWEST := $(subst .venv,.venv-lowest,$(BIN))
PYTEST := pytest -q -n auto --dist loadfile --no-loadscope-reorder

# uv installs much faster than pip, and can resolve the oldest versions.
install = $(1)/python -m pip install -q "uv>=0.11" && $(1)/uv pip install -q --system-certs --python $(1)/python

# The test install compiles nothing ahead, so Python has to keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE
# The tests have a process on each core, so more threads for matrices only get in the way.
test test-lowest: export OMP_NUM_THREADS = 1

.PHONY: demo lint test test-manual test-install test-line test-lowest

demo: .venv/installed
	$(BIN)/drsa-expert demo

# The manual's tests compile most kernels, once, while the linters have the other core.
test: .venv/installed-dev
	$(MAKE) -j2 lint test-manual
	$(BIN)/$(PYTEST) --ignore tests/test_docs.py

test-manual: .venv/installed-dev
	$(BIN)/pytest -q tests/test_docs.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Against servers and a browser that pip does not install. CYCLES=10000 is the full soak.
test-line: .venv/installed-dev .line/installed
	DRSA_TEST_CYCLES=$(CYCLES) $(BIN)/pytest -q -m line

SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
PEERS = chromium mosquitto openssl postgresql $(if $(shell command -v npm),,npm)

# Later versions of node-opcua need a newer Node.js than Debian has.
.line/installed:
	dpkg -s $(PEERS) >/dev/null 2>&1 || { $(SUDO) apt-get update -qq && \
	    $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(PEERS); }
	npm install --prefix .line --silent --no-audit --no-fund --ignore-scripts node-opcua@2.130.0
	touch $@

test-install: .venv/installed
	$(BIN)/python tests/install_check.py

# The tests on the oldest versions that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	$(call install,$(LOWEST)) --resolution lowest-direct -e ".[dev]"
	$(LOWEST)/$(PYTEST)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(call install,$(BIN)) --compile-bytecode -e .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(call install,$(BIN)) -e ".[dev]"
	touch $@ .venv/installed
