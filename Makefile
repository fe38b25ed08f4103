# By default these targets set up .venv and use it. With PYTHON=python3 they use that interpreter
# as it is, and install nothing.

ifeq ($(origin PYTHON),command line)
SETUP :=
else
PYTHON := .venv/bin/python
SETUP := .venv/installed
endif

HOST_CC := $(or $(OMP2PTX_CC),cc)
PARALLEL = $(shell $(PYTHON) -c 'import xdist; print("-n auto --dist worksteal")' 2>/dev/null)
TOOLS = memcheck racecheck
RUNTIME_SOURCES = $(shell find runtime -name '*.c')

.PHONY: run setup test test-gpu sanitize-gpu lint bench

run: $(SETUP)
	$(PYTHON) -m omp2ptx run samples/vecadd.c

setup: $(SETUP)

test: $(SETUP)
	$(PYTHON) -m pytest -q $(PARALLEL) $(ARGS)

test-gpu: $(SETUP)
	$(PYTHON) -m pytest -q $(PARALLEL) --require-gpu -m gpu $(ARGS)

# tests/sim runs no code of the compiler's.
sanitize-gpu: $(SETUP)
	@status=0; for tool in $(TOOLS); do \
	    echo "Under compute-sanitizer's $$tool:"; \
	    $(PYTHON) -m pytest -q $(PARALLEL) --require-gpu -m 'gpu and not faults' --ignore=tests/sim \
	        --compute-sanitizer=$$tool $(ARGS) || status=1; \
	done; exit $$status

lint: $(SETUP)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy --strict
	$(PYTHON) -c 'from importlinter.cli import lint_imports_command as main; main()' \
	    --no-cache --no-logo
	@for source in $(RUNTIME_SOURCES); do \
	    $(HOST_CC) -O2 -Wall -Wextra -Werror -Iruntime/include -DOMP2PTX_LIBRARY_PATH='"unused"' \
	        -D_GNU_SOURCE -S $$source -o /dev/null || exit 1; \
	done
	@echo "The runtime compiles with -Wall -Wextra -Werror"

bench: $(SETUP)
	$(PYTHON) benchmarks/workloads.py $(ARGS)

.venv/bin/pip:
	@for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	    if $$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then \
	        exec $$python -m venv .venv; \
	    fi; \
	done; \
	echo "omp2ptx needs Python 3.11 or later" >&2; exit 1

.venv/installed: pyproject.toml | .venv/bin/pip
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
