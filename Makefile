PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test study bench

demo: .venv/.package
	$(BIN)/pigou example training --out .venv/training.csv --force
	$(BIN)/pigou bound .venv/training.csv --outcome earnings --treatment assigned \
		--covariates age education pre_earnings region --cost 800

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# For example: make study NAME=coverage, or make bench NAME=bound. See docs/evidence.md.
study: .venv/.bench
	$(BIN)/python -m studies.$(NAME)

bench: .venv/.bench
	$(BIN)/python -m benchmarks.$(NAME)

.venv/.package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.package
	$(BIN)/python -m pip install --quiet --group dev
	touch $@

# STreeD's trees do not use its dependency osqp, which has no build for Python 3.15.
.venv/.bench: .venv/.package
	$(BIN)/python -m pip install --quiet --group bench
	$(BIN)/python -m pip install --quiet --no-deps pystreed scikit-survival
	touch $@
