# Every target sets up what it needs. Add options with ARGS="...".
SITE ?= my-room
# Only the make command line sets these: names such as NAME and PORT are often in the environment.
$(foreach name,ARGS WSTA ROOM GRID APS CHANNEL ZONES ZONE SERVER N NAME PORT IMAGE TAGS ROBOT YES,$(eval $(name) :=))
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
# Without cached bytecode, each command and each test would compile numpy and scipy anew.
unexport PYTHONDONTWRITEBYTECODE
QAKNN := $(BIN)/qaknn
option = $(if $(2),$(1) "$(2)")
flag = $(if $(filter 1 y yes,$($(2))),$(1),$(if $(filter-out 0 n no,$($(2))),$(error Give $(2)=1 or $(2)=0)))

TARGETS := help demo demo-web init flash flash-ap flash-wsta flash-receiver flash-tag doctor survey walk live serve embed evaluate
TARGETS += site empty-site test check-install check-ha check-ros lint bench accuracy docs
.PHONY: $(TARGETS)

# Each target takes these variables, and refuses any other, which it would ignore.
takes = $(foreach target,$(1),$(eval TAKES.$(target) += $(2)))
$(call takes,demo demo-web bench accuracy test check-ha,ARGS)
$(call takes,demo-web,TAGS ROBOT)
$(call takes,help,SITE)
$(call takes,init evaluate,SITE ARGS)
$(call takes,doctor survey walk live serve embed,SITE WSTA ARGS)
$(call takes,flash flash-ap flash-wsta flash-receiver flash-tag,SITE PORT IMAGE YES ARGS)
$(call takes,flash-ap,N)
$(call takes,flash-wsta flash-receiver flash-tag,NAME)
$(call takes,flash-receiver,ZONE SERVER)
$(call takes,init $(shell test -f "$(SITE)/site.toml" || echo flash flash-ap flash-wsta),ROOM GRID APS CHANNEL ZONES)
GOALS := $(or $(MAKECMDGOALS),help)
TAKEN := $(sort $(foreach target,$(GOALS),$(TAKES.$(target))))
# A name with an underscore, such as QAKNN_TOKEN, is meant for the environment.
GIVEN := $(foreach name,$(.VARIABLES),$(if $(filter command,$(origin $(name))),$(if $(findstring _,$(name)),,$(name))))
ifeq ($(filter-out $(TARGETS),$(GOALS)),)  # or make names the misspelt target
$(foreach name,$(filter-out $(TAKEN) PYTHON SHELL PATH,$(GIVEN)),$(error make $(GOALS) would ignore $(name). It takes $(or $(TAKEN),no variables)))
endif
$(if $(SITE),,$(error SITE is empty. Name a folder, or leave it out))

help:
	@echo "The site is $(SITE)/. Choose another with SITE=folder."
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "  make %-14s %s\n", $$1, $$2}'

demo: .venv/ready ## survey and track in a simulated room, with no hardware
	@$(QAKNN) demo $(ARGS)

demo-web: .venv/ready ## the same room in a browser, where you drag the WSTA around; TAGS=1 is a house with Bluetooth tags, and ROBOT=1 a robot
	@$(QAKNN) demo --web $(call flag,--tags,TAGS) $(call flag,--robot,ROBOT) $(ARGS)

INIT = $(QAKNN) init "$(SITE)" $(call option,--room,$(ROOM)) $(call option,--grid,$(GRID)) $(call option,--aps,$(APS)) $(call option,--channel,$(CHANNEL)) $(call option,--zones,$(ZONES))
HINT := command -v qaknn >/dev/null || echo "To type qaknn commands yourself, first run: . $(BIN)/activate" >&2

init: .venv/ready ## make a site: ROOM=5x4 GRID=4x4 APS=6 CHANNEL=11, or ZONES=kitchen,hall, or else the paper's room
	@$(INIT) $(ARGS)
	@$(HINT)

FLASH = $(QAKNN) flash "$(SITE)" $(call option,--port,$(PORT)) $(call option,--image,$(IMAGE)) $(call flag,--yes,YES) $(ARGS)

flash: site ## flash every board that is missing or out of date
	@$(FLASH)

flash-ap: site ## flash or update one AP: N=3
	@$(FLASH) ap $(call option,,$(N))

flash-wsta: site ## flash or update the WSTA, or another: NAME=robot
	@$(FLASH) wsta $(call option,,$(NAME))

flash-receiver: empty-site ## make an ESP32 a Bluetooth receiver: NAME=shelf ZONE=kitchen SERVER=host
	@$(FLASH) receiver $(call option,,$(NAME)) $(call option,--zone,$(ZONE)) $(call option,--server,$(SERVER))

flash-tag: empty-site ## make an ESP32 an iBeacon tag: NAME=keys
	@$(FLASH) tag $(call option,,$(NAME))

site: .venv/ready
	@test -f "$(SITE)/site.toml" || { $(INIT) && { $(HINT); }; }

empty-site: .venv/ready
	@test -f "$(SITE)/site.toml" || $(BIN)/python -c "import sys, qaknn; qaknn.Site.create(sys.argv[1])" "$(SITE)"

doctor: .venv/ready ## check the boards and the channels, and test fast scans
	@$(QAKNN) doctor "$(SITE)" $(call option,--wsta,$(WSTA)) $(ARGS)

survey: .venv/ready ## capture scans at each reference point, or in each room
	@$(QAKNN) survey "$(SITE)" $(call option,--wsta,$(WSTA)) $(ARGS)

walk: .venv/ready ## survey by walking a route
	@$(QAKNN) walk "$(SITE)" $(call option,--wsta,$(WSTA)) $(ARGS)

live: .venv/ready ## watch the position in the terminal
	@$(QAKNN) live "$(SITE)" $(call option,--wsta,$(WSTA)) $(ARGS)

serve: .venv/ready ## survey, edit the layout and watch in a browser; ARGS=--share for a phone
	@$(QAKNN) serve "$(SITE)" $(call option,--wsta,$(WSTA)) $(ARGS)

embed: .venv/ready ## put the survey on the WSTA, which then locates with no laptop
	@$(QAKNN) embed "$(SITE)" $(call option,--wsta,$(WSTA)) $(ARGS)

evaluate: .venv/ready ## compare the methods on the survey, and write a report into the site
	@$(QAKNN) evaluate "$(SITE)" $(if $(filter --report --report=%,$(ARGS)),,--report "$(SITE)/report.html") $(ARGS)

docs: .venv/ready ## write docs/commands.md from the commands' own help
	$(BIN)/python -m tools.reference

bench: .tools/micropython/ready ## measure the speed tables of docs/accuracy.md; ARGS=NAME only prints one benchmark
	$(BIN)/python -m tools.bench $(ARGS)

accuracy: .venv/dev-ready ## measure docs/accuracy.md on published data; ARGS=--check only compares
	$(BIN)/python -m tools.accuracy $(ARGS)

test: lint .tools/micropython/ready ## the linters, the type checkers and pytest
	$(BIN)/pytest -n 4 $(ARGS)

check-install: .tools/micropython/ready ## install from a wheel and from git, and try both
	$(BIN)/python -m tools.check_install

check-ha: .tools/home-assistant/ready ## try MQTT and our integration in the real Home Assistant (a 1 GB download)
	$(BIN)/python -m tools.check_ha $(ARGS)

check-ros: .tools/ros/ready ## try the ROS 2 node under real rclpy, on a simulated drive (Linux)
	$(BIN)/python -m tools.check_ros

FIRMWARE_MYPY := $(BIN)/mypy --config-file firmware/mypy.ini
# A conda package puts its programs in bin, or on Windows also in the other two.
JS := .tools/javascript
WITH_JS := PATH="$(JS)/bin:$(JS):$(JS)/Library/bin:$$PATH"
lint: .venv/dev-ready $(JS)/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	$(FIRMWARE_MYPY) firmware/common firmware/ap firmware/ports/esp8266
	$(FIRMWARE_MYPY) firmware/common firmware/station firmware/wsta firmware/ports/esp8266
	$(FIRMWARE_MYPY) firmware/common firmware/station firmware/wsta firmware/ports/esp32
	$(FIRMWARE_MYPY) firmware/common firmware/station firmware/receiver firmware/ports/esp32
	$(FIRMWARE_MYPY) firmware/common firmware/tag
	$(BIN)/python tools/check_firmware.py
	$(WITH_JS) biome check --error-on-warnings
	$(WITH_JS) node $(JS)/lib/node_modules/typescript/bin/tsc

.venv/pyvenv.cfg:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('qaknn needs Python 3.11 or newer. Name one with PYTHON=python3.12')"
	@$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/ready: pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing into .venv, once..." >&2
	@$(BIN)/python -m pip install --quiet --editable . >&2
	@touch $@

.venv/dev-ready: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	$(BIN)/python -m pip install --quiet --upgrade --target .tools/stubs "micropython-esp8266-stubs==1.29.0.*"
	@touch $@ .venv/ready

.tools/micropython/ready: tools/fetch.py | .venv/dev-ready
ifneq ($(OS),Windows_NT)
	$(BIN)/python tools/fetch.py .tools/micropython
	@touch $@
endif

$(JS)/ready: tools/fetch.py | .venv/dev-ready
	$(BIN)/python tools/fetch.py $(JS)
	@touch $@

.tools/home-assistant/ready: tools/check_ha/install.py tools/fetch.py | .venv/dev-ready
	$(BIN)/python -m tools.check_ha.install .tools/home-assistant
	@touch $@

.tools/ros/ready: tools/check_ros/install.py tools/fetch.py | .venv/dev-ready
	$(BIN)/python -m tools.check_ros.install .tools/ros
	@touch $@
