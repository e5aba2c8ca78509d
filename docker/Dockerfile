# From the checkout's root: docker build -f docker/Dockerfile --target cpu .
# These images have never been built. They only wrap the Makefile's set-up.

FROM ros:jazzy-ros-base AS cpu
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ make python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
ENV PIP_NO_CACHE_DIR=1
# Shared memory that root creates cannot be written by the nodes of the host's users, and their messages are lost.
ENV FASTDDS_BUILTIN_TRANSPORTS=UDPv4
WORKDIR /opt/askwise
COPY . .
# hadolint ignore=SC1091
RUN . /opt/ros/jazzy/setup.bash && make .venv/done-sourced/ros
WORKDIR /files
# Both scripts exec their command, so ros2 launch gets the signal, and the driver sends zero before it exits.
STOPSIGNAL SIGINT
ENTRYPOINT ["/ros_entrypoint.sh", "/opt/askwise/.venv/bin/with-ros"]
CMD ["ros2", "launch", "askwise_bringup", "robot.launch.yaml", "bundle:=bundle", "calibration:=calibration.json", "recorder:=true"]

# CUDA 13 and cuDNN come from PyPI, so the host needs only its driver and the NVIDIA Container Toolkit.
FROM cpu AS cuda
RUN /opt/askwise/.venv/bin/pip uninstall --yes onnxruntime \
    && /opt/askwise/.venv/bin/pip install --constraint /opt/askwise/requirements/constraints-sourced.txt \
        --editable '/opt/askwise[gpu]'
CMD ["ros2", "launch", "askwise_bringup", "robot.launch.yaml", "bundle:=bundle", "calibration:=calibration.json", "recorder:=true", "device:=cuda"]

# The makers' habitat-sim in an environment of its own, rendering on the CPU with Mesa.
FROM cpu AS habitat
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0 \
    && rm -rf /var/lib/apt/lists/* \
    && micromamba create --yes --prefix /opt/habitat -c conda-forge -c aihabitat python=3.9 habitat-sim=0.3.3 headless \
    && micromamba clean --all --yes
CMD ["ros2", "launch", "askwise_bringup", "habitat.launch.yaml", "habitat_python:=/opt/habitat/bin/python", "bundle:=bundle", "calibration:=calibration.json", "recorder:=true"]
