PYTHON ?= python3
BIN := .venv/bin
# A strict editable install links each file by name, so it is made again when the list of files changes.
PACKAGE_FOLDERS := $(shell find app collectors pipelines rules schemas simulator system verifiers warehouse -type d -not -name __pycache__)
# Most of what is installed is never imported, so compiling it all would only cost time.
PIP_INSTALL := $(BIN)/python -m pip install -q --disable-pip-version-check --no-compile

.PHONY: demo demo-desktop test lint docs bench cluster

demo: .venv/product
	$(BIN)/afteraction demo
	@echo "Run '. $(BIN)/activate' first, to put afteraction on your PATH."

demo-desktop: .venv/product
	$(BIN)/afteraction demo-desktop $(or $(ARGS),--app dino --app chromium --app calc --honest 1 --cheating 1)

test: .venv/installed
	$(BIN)/pytest -n auto -q

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p afteraction
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/generate.py

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

cluster: .venv/installed
	$(BIN)/python -m tests.cluster

.venv/product: pyproject.toml $(PACKAGE_FOLDERS)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) --config-settings editable_mode=strict -e .
	touch $@

# Inspect pins botocore, and pip takes many minutes to find a boto3 that fits it. uv takes seconds.
.venv/installed: pyproject.toml $(PACKAGE_FOLDERS)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) 'uv>=0.14'
	$(BIN)/uv pip install -q --system-certs --python $(BIN)/python --reinstall-package afteraction \
		--config-settings-package afteraction:editable_mode=strict -e '.[test,lint]'
	touch $@ .venv/product
