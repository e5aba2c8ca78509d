"""setuptools, taken from pip's build environment and not from the system.

In a venv with `--system-site-packages`, Ubuntu 22.04's pip leaves the system's setuptools 59.6 ahead of the one that it
has just fetched. That one cannot read pyproject.toml, and installs an empty package named UNKNOWN.
"""

import sys

sys.path.sort(key=lambda folder: "pip-build-env-" not in folder)

from setuptools.build_meta import *  # noqa: F403
