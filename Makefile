# Every target makes .venv and installs what it needs.
PYTHON ?= python3
WORKERS ?= logical
HARDWARE ?= zero-a10g
BIN := .venv/bin

.PHONY: run test lint figures pictures screenshot space

run: .venv/.app
	$(BIN)/styleforge serve $(ARGS)

# The workers share the cores, so OpenMP's idle threads must sleep instead of spinning. Huge pages
# spare large tensors most of their page faults.
test: .venv/.dev
	OMP_WAIT_POLICY=passive GLIBC_TUNABLES=glibc.malloc.hugetlb=1 \
	  $(BIN)/pytest -n $(WORKERS) --maxprocesses 8 --dist loadgroup $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

figures: .venv/.app
	$(BIN)/python -m tools.figures

pictures: .venv/.app
	$(BIN)/python -m tools.pictures

screenshot: .venv/.dev
	$(BIN)/python -m tools.screenshot

# Uploads the files that git has, and nothing else that lies in the folder.
space: .venv/.app
	$(BIN)/hf repos create "$${SPACE:?name it, as in SPACE=you/styleforge}" --type space \
	  --sdk gradio --flavor $(HARDWARE) --exist-ok
	tree=$$(mktemp -d) && trap 'rm -r "$$tree"' EXIT && \
	  git checkout-index --all --prefix="$$tree/" && \
	  $(BIN)/hf upload "$$SPACE" "$$tree" . --type space --delete '*'

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.app: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch $@ .venv/.app
