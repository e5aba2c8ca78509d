# Each target sets up what it needs, once. After `make setup`, all but `lock` and the first `bench` run offline.

VENV := .venv
BIN := $(VENV)/bin

EXTRAS := train,bags,console,gym,habitat,hdf5,parquet,ray,sentences,tokenizers,webgpu

# ROS_DISTRO is set by a sourced ROS 2 install, whose Python and libraries the venv must then share.
ifdef ROS_DISTRO
ROS := sourced
# An active conda environment has the right Python only if ROS is in it too.
CONDA_ROS := $(and $(CONDA_PREFIX),$(findstring $(CONDA_PREFIX),$(AMENT_PREFIX_PATH)))
PYTHON ?= $(firstword $(wildcard $(if $(CONDA_ROS),$(CONDA_PREFIX)/bin/python3) /usr/bin/python3) python3)
VENV_FLAGS := --system-site-packages
else
ROS := wheels
PYTHON ?= python3
# pyoperon needs NumPy 2, so it cannot share a venv with a ROS install.
EXTRAS := $(EXTRAS),concepts
endif

# The extra that brings ONNX Runtime: cpu or gpu. It is none where a GPU build is there already, such as a Jetson's.
HAS_GPU_BUILD := from importlib.metadata import distributions as d; \
	assert [*d(name="onnxruntime_gpu")] or "CUDAExecutionProvider" in __import__("onnxruntime").get_available_providers()
RUNTIME ?= $(shell $(BIN)/python -c '$(HAS_GPU_BUILD)' 2>/dev/null || echo cpu)
COMMA := ,

PINS := requirements/constraints-$(ROS).txt
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint $(PINS)
# uv leaves each module to be compiled when it is first imported, unless Python is told to keep no bytecode.
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint $(PINS) $(if $(PYTHONDONTWRITEBYTECODE),--compile-bytecode)
HAS_UV = $(shell test -x $(BIN)/uv && echo yes)
INSTALL = $(if $(HAS_UV),$(UV),$(PIP))
DONE := $(VENV)/done-$(ROS)
INTERFACES := $(wildcard ros_ws/src/*/msg/* ros_ws/src/*/srv/* ros_ws/src/*/action/*)
PACKAGING := $(wildcard ros_ws/src/*/package.xml ros_ws/src/*/CMakeLists.txt ros_ws/src/*/setup.*)
LOCK := uv pip compile --quiet --universal --python-version 3.10 --no-annotate --no-header \
	pyproject.toml --extra cpu --extra gpu --extra train --extra bags --extra console --extra gym --extra habitat --extra hdf5 --extra parquet --extra ray --extra sentences --extra tokenizers --extra webgpu requirements/dev.txt
NEED_HABITAT = test -n "$(HABITAT_PYTHON)" || { echo "usage: make $@ HABITAT_PYTHON=python (see docs/habitat.md)"; exit 2; }

.PHONY: demo console habitat test test-quick test-full test-install test-client setup lint reference site bench bench-devices r2r gazebo follower habitat-policy lock
.NOTPARALLEL:

# The demo calibrates while ROS is being set up, and waits for the end of that pipe before it starts the nodes.
SET_UP_ROS = $(MAKE) --silent --no-print-directory $(DONE)/ros
demo: $(DONE)/core
	@$(SET_UP_ROS) | $(BIN)/askwise demo --ros --after-build

console: $(DONE)/ros
	@$(BIN)/askwise console $(ARGS)

habitat: $(DONE)/core
	@$(NEED_HABITAT)
	@$(BIN)/askwise habitat demo --habitat-python "$(HABITAT_PYTHON)" $(ARGS)

# The Habitat tests run when HABITAT_PYTHON is set. A file's tests share nodes, so they stay in one process.
test: setup
	OMP_NUM_THREADS=1 $(BIN)/with-ros $(BIN)/python -m pytest \
		-n logical --maxprocesses 4 --dist loadfile --no-loadscope-reorder -m "not full" --ignore tests/install/test_ubuntu.py --ignore tests/install/test_python_3_8.py $(ARGS)

# The guarantees, the trip machine, the bundles and the stored formats. It needs no ROS, Habitat or browser.
QUICK := tests/calibration/conformal tests/calibration/rollouts tests/calibration/journal tests/compatibility \
	tests/policies/test_bundles.py tests/robot/trip tests/simulation/test_rollout.py tests/test_layout.py
test-quick: $(DONE)/dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --quiet -n logical --maxprocesses 4 --dist loadfile -m "not full" $(QUICK) $(ARGS)

# The tests of `make test`, then the ones that need large programs. docs/architecture.md says which.
test-full: test
	$(BIN)/with-ros $(BIN)/python -m pytest -m full

# Installs afresh from the package index, with a Python that has Ubuntu 22.04's versions: 3.10, pip 22.0.2, setuptools 59.6.
test-install: $(DONE)/dev
	UBUNTU_PYTHON="$(or $(UBUNTU_PYTHON),/usr/bin/python3)" $(BIN)/python -m pytest tests/install/test_ubuntu.py

# Installs the client alone from the package index, on Python 3.8, and drives a rollout through it.
test-client: $(DONE)/dev
	CLIENT_PYTHON="$(or $(CLIENT_PYTHON),python3.8)" $(BIN)/python -m pytest tests/install/test_python_3_8.py

setup: $(DONE)/ros $(DONE)/dev

lint: $(DONE)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=client:calibration:policies:robot:simulation:cli:ros_ws/src/askwise_nodes $(BIN)/lint-imports --no-cache

reference: setup
	$(BIN)/with-ros $(BIN)/python scripts/write_reference.py

# The manual as a site, in build/site.
site: setup
	$(BIN)/with-ros $(BIN)/python scripts/write_reference.py --check
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/site

# DATA adds the R2R row, with the bundle that `make r2r` trained.
bench: setup build/peers/done
	PYTHONPATH=build/peers OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.speed $(if $(DATA),--data "$(DATA)") $(ARGS)

bench-devices: $(DONE)/dev
	$(BIN)/python -m benchmarks.devices $(ARGS)

r2r: setup
	@test -n "$(DATA)" || { echo "usage: make r2r DATA=folder (docs/benchmarks.md says what it holds)"; exit 2; }
	$(BIN)/python -m benchmarks.r2r "$(DATA)" $(ARGS)

# The tests' reader of launch files starts the nodes, since the ROS wheels have no `ros2 launch`.
gazebo: setup
	@test -n "$(SIMULATOR)" -a -n "$(HOUSE)" || { echo "usage: make gazebo SIMULATOR=command HOUSE=folder (see docs/turtlebot3.md)"; exit 2; }
	PYTHONPATH=tests:$$PYTHONPATH OMP_NUM_THREADS=1 $(BIN)/with-ros $(BIN)/python -m benchmarks.gazebo "$(SIMULATOR)" "$(HOUSE)" $(ARGS)

# These two train the shipped policies again, into build/. A shipped bundle never changes: calibrations name its hash.
follower: $(DONE)/dev
	$(BIN)/askwise policy train --houses 2000 --routes 12 --epochs 8 -o build/houses.npz
	$(BIN)/askwise policy export build/houses.npz -o build/houses_policy

habitat-policy: $(DONE)/dev
	@$(NEED_HABITAT)
	$(BIN)/askwise habitat train --habitat-python "$(HABITAT_PYTHON)" --updates 1600 \
		--start-from policies/askwise_policies/pretrained/habitat_varied -o build/habitat_policy $(ARGS)

# Pins every dependency for all supported Pythons. Needs uv.
lock:
	$(LOCK) --extra concepts requirements/ros-wheels.txt -o requirements/constraints-wheels.txt
	$(LOCK) requirements/ros-sourced.txt -o requirements/constraints-sourced.txt

build/peers/done: requirements/bench.txt | $(DONE)/core
	@echo "Installing the peers into build/peers ..."
	@rm -rf build/peers
	@$(PIP) --no-deps --target build/peers --requirement $<
	@touch $@

# uv is quicker than pip, but sees neither a sourced ROS's packages nor an index that pip was given. Those keep pip.
$(BIN)/pip:
	@$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	@test $(ROS) = sourced || $(BIN)/python -m pip config list | grep -Eq '\.(index-url|no-index)=' || $(PIP) uv==0.13.15

$(DONE)/core: pyproject.toml $(PINS) | $(BIN)/pip
	@test -d $(DONE) || ! ls -d $(VENV)/done-* >/dev/null 2>&1 || \
		{ echo "$(VENV) was made for another ROS. Source the same one as then, or remove $(VENV)."; exit 2; }
	@echo "Installing Askwise into $(VENV) ..."
	@$(INSTALL) 'pip>=23'
	@$(INSTALL) --editable '.[$(addsuffix $(COMMA),$(RUNTIME))console,habitat]'
	@mkdir -p $(DONE) && touch $@

$(DONE)/ros-tools: requirements/ros-$(ROS).txt $(DONE)/core
	@echo "Installing for ROS 2 ($(ROS)) ..."
	@rm -f $(BIN)/with-ros
	@$(INSTALL) --requirement $<
	@touch $@

$(DONE)/ros: scripts/build_ros.py scripts/python_messages.cmake $(INTERFACES) $(PACKAGING) $(DONE)/ros-tools
	@echo "Building ros_ws with colcon ..."
	@$(BIN)/python $< --$(ROS)
	@touch $@

# torch always comes through pip, whose settings are where people choose its CPU or CUDA build.
$(DONE)/dev: requirements/dev.txt $(DONE)/core
	@echo "Installing torch and the test tools ..."
	@$(if $(HAS_UV),$(PIP) --no-deps $(if $(PYTHONDONTWRITEBYTECODE),,--no-compile) torch)
	@$(INSTALL) --requirement $< --editable '.[$(EXTRAS)]'
	@touch $@
