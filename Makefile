PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo skill peers test test-git test-hosts test-install test-macos soak lint bench

demo: .venv/installed
	@$(BIN)/python examples/demo.py

# The OpenClaw skill with the package inside it, as a folder and as an archive.
skill:
	rm -rf dist/rollback-hooks
	mkdir -p dist
	cp -R skills/rollback-hooks dist/
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist/rollback-hooks/package .
	tar -czf dist/rollback-hooks-skill.tar.gz -C dist rollback-hooks

# A current git, Jujutsu, Mercurial, Subversion and Postgres, for the tests that need them.
peers: .hosts/peers/installed

.hosts/peers/installed:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.hosts/peers" --channel conda-forge \
		'git>=2.54' jujutsu mercurial subversion postgresql
	touch $@

test: .venv/installed
	$(BIN)/pytest -q -n auto

test-git: .venv/installed peers
	$(BIN)/pytest -q -n auto -m newest_git

test-hosts: .venv/installed
	PYTHON=$(BIN)/python tests/hosts/install.sh .hosts
	$(BIN)/pytest -q -n 2 -m hosts

test-install: .venv/installed
	$(BIN)/pytest -q -n 2 -m install

# What could only be simulated on Linux. It runs there too, and needs neither peers nor agents.
test-macos: .venv/installed
	$(BIN)/pytest -q -n auto tests/base/test_platform.py tests/restore/test_spellings.py \
		tests/restore/test_restore_hazards.py tests/hooks/service/test_watcher.py tests/hooks/service/test_killed_agents.py

soak: .venv/installed
	EVERY_WRITE=1 $(BIN)/pytest -q -n auto tests/workspace/store/test_crashes.py tests/released/test_migrations.py \
		tests/history/sessions/test_following.py
	KILLS=1000 $(BIN)/pytest -q --timeout 0 tests/workspace/store/test_crashes.py -k random_kills
	SEEDS=1000 $(BIN)/pytest -q -n auto tests/restore/test_working_day.py

bench: .venv/installed
	$(BIN)/python -m benchmarks $(TREES)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --platform linux
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports --no-logo
	$(BIN)/rollback-hooks release-check --path skills/rollback-hooks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	touch $@
