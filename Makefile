PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo reference test lint

demo: .venv/installed
	$(BIN)/tood-bench run demo
	for outputs in results/reference/outputs/*; do \
		$(BIN)/tood-bench score $$outputs --results results --dataset cifar10 || exit; \
	done
	$(BIN)/tood-bench report

reference: .venv/installed
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(BIN)/tood-bench merge results/reference/*.jsonl --results "$$scratch" && \
	$(BIN)/tood-bench report --results "$$scratch" --out reports/reference

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[dev]'
	touch $@ .venv/installed
