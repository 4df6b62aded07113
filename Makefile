PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NEWER_PYTHON ?= python3.12
NEWER_VENV ?= .venv-3.12

.PHONY: demo test test-all lint docs benchmarks accelerator-report

demo: $(VENV)/installed-examples
	$(BIN)/python examples/deep_ensemble.py

test: $(VENV)/installed-test
	VERNAL_TYPECHECK=0 $(BIN)/python -m pytest -n auto --dist worksteal -m "not exhaustive"

test-all: $(VENV)/installed-test
	$(BIN)/python -m pytest -n auto --dist worksteal

lint: $(VENV)/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

docs: $(VENV)/installed-docs
	$(BIN)/mkdocs build --strict

# PYTHON gets the oldest supported JAX if it is 3.11, and NEWER_PYTHON the newest.
benchmarks: $(VENV)/installed-benchmarks
	$(MAKE) $(NEWER_VENV)/installed-benchmarks PYTHON=$(NEWER_PYTHON) VENV=$(NEWER_VENV)
	$(BIN)/python benchmarks/publish.py --newer-python $(NEWER_VENV)/bin/python \
		$(if $(PAGES),--pages $(PAGES)) $(if $(DATA),--data $(DATA))

# It borrows a JAX, and installs the rest apart: that of $(VENV) if it finds an accelerator, or else
# that of $(PYTHON). Nothing is echoed, so that the output can go straight to a Markdown file.
accelerator-report:
	@python=$(PYTHON); \
	$(BIN)/python -c 'import jax; exit(jax.default_backend() == "cpu")' 2>/dev/null && python=$(BIN)/python; \
	$$python benchmarks/accelerator_setup.py .venv-accelerator
	@PYTHONPATH=src .venv-accelerator/bin/python benchmarks/accelerator.py $(PARTS)

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Vernal needs Python 3.11 or later. Name one: make PYTHON=python3.12 ...'; exit 1; }
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

# One stamp for each extra, so that a target installs only what it needs.
$(VENV)/installed-%: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
