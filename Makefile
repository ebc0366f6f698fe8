PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

demo: .venv/core
	$(BIN)/python examples/write_iris.py build/iris.csv
	$(BIN)/sfumato cluster build/iris.csv -c 3 --truth species -o build/demo --force

test: .venv/dev
	$(BIN)/pytest -q -n 2

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/mkdocs build --strict

# SUITES names the files of benchmarks/suites to run; all of them by default.
bench: .venv-bench/bench
	.venv-bench/bin/python -m benchmarks $(SUITES)

%/bin/pip:
	$(PYTHON) -m venv $*

.venv/core: pyproject.toml | .venv/bin/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: pyproject.toml | .venv/bin/pip
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

.venv-bench/bench: pyproject.toml | .venv-bench/bin/pip
	.venv-bench/bin/pip install -q -e ".[bench]"
	.venv-bench/bin/pip install -q --no-deps "fuzzy-c-means>=2.3.1"
	touch $@
