PYTHON ?= python3
BIN := .venv/bin
# More than two cores' worth, since many tests spend their time waiting.
WORKERS ?= 4
# Some tests take a hundred times as long as others, so an idle process takes over waiting ones.
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist worksteal

.PHONY: run test test-slow test-all unit lint soak bench screenshot lock programs client-ts-package

run: .venv/run.installed
	$(BIN)/rp-dag dev --demo

# Every feature, on real servers.
test: .venv/dev.installed programs client-ts/dist
	node --test --test-reporter=dot client-ts/test/*.test.mjs
	$(PYTEST) -m "not slow and not soak" $(ARGS)

# Faults, failover, packaging, several machines, huge inputs, and the rest on PostgreSQL.
test-slow: .venv/dev.installed programs client-ts/dist
	scripts/install-test-programs --slow
	$(PYTEST) -m "slow and not soak" $(ARGS)

test-all: test test-slow

# The tests that need no server.
unit: .venv/dev.installed
	$(BIN)/pytest tests/unit $(ARGS)

lint: .venv/dev.installed programs node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

soak: .venv/dev.installed programs
	$(BIN)/pytest -n 2 -rfEP --timeout 0 --rounds $(or $(ROUNDS),30) -m soak

bench: .venv/dev.installed programs client-ts/dist
	$(BIN)/python -m bench $(ARGS)

screenshot: .venv/dev.installed programs
	$(BIN)/python -m scripts.screenshot docs

# Writes client-ts/rp-dag-client-VERSION.tgz. The API's types are generated anew each time.
client-ts-package: .venv/run.installed node_modules
	npm pack --silent --workspace client-ts --pack-destination client-ts

# Needs uv. Run it after changing the dependencies in pyproject.toml.
lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml -o requirements/run.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra dev -c requirements/run.txt -o requirements/dev.txt

programs:
	scripts/install-test-programs

node_modules: package-lock.json
	npm ci --silent --no-audit --no-fund
	touch $@

client-ts/dist: node_modules $(shell find client-ts/src -name '*.ts')
	npm run --silent build --workspace client-ts
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement $<
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
