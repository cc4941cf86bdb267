# Every target sets up what it needs. Add options with ARGS="...".
SITE ?= my-room
WSTA ?=
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
QAKNN := $(BIN)/qaknn
LAYOUT := $(SITE)/site.toml
option = $(if $(2),$(1) "$(2)")

.PHONY: help demo demo-web init flash flash-ap flash-wsta doctor survey live serve evaluate
.PHONY: test lint bench

help:
	@echo "The site is $(SITE)/. Choose another with SITE=folder."
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "  make %-11s %s\n", $$1, $$2}'

demo: .venv/ready ## survey and track in a simulated room, with no hardware
	@$(QAKNN) demo $(ARGS)

init: .venv/ready ## make a site: ROOM=5x4 GRID=4x4 APS=6, or else the paper's room
	@$(QAKNN) init "$(SITE)" $(call option,--room,$(ROOM)) $(call option,--grid,$(GRID)) $(call option,--aps,$(APS))

survey: .venv/ready ## capture scans at each reference point
	@$(QAKNN) survey "$(SITE)" $(call option,--wsta,$(WSTA)) $(ARGS)

live: .venv/ready ## watch the position in the terminal
	@$(QAKNN) live "$(SITE)" $(call option,--wsta,$(WSTA)) $(ARGS)

test: lint .tools/micropython/ready ## ruff, mypy and pytest
	$(BIN)/pytest -n 4 $(ARGS)

FIRMWARE_MYPY := $(BIN)/mypy --config-file firmware/mypy.ini
lint: .venv/dev-ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(FIRMWARE_MYPY) firmware/common firmware/ap
	$(FIRMWARE_MYPY) firmware/common firmware/wsta
	$(BIN)/python tools/check_firmware.py

.venv/pyvenv.cfg:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('qaknn needs Python 3.11 or newer. Name one with PYTHON=python3.12')"
	@$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/ready: pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing into .venv, once..." >&2
	@$(BIN)/python -m pip install --quiet --editable . >&2
	@touch $@

.venv/dev-ready: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	$(BIN)/python -m pip install --quiet --upgrade --target .tools/stubs "micropython-esp8266-stubs==1.29.0.*"
	@touch $@ .venv/ready

.tools/micropython/ready: tools/fetch_micropython.py | .venv/dev-ready
ifneq ($(OS),Windows_NT)
	$(BIN)/python tools/fetch_micropython.py .tools/micropython
	@touch $@
endif
