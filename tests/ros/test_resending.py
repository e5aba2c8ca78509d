"""The Fast DDS profile that the nodes bring."""

import os
import subprocess
import sys

import pytest

NAME = "FASTRTPS_DEFAULT_PROFILES_FILE"
NODE = f"""
import os, sys
from rclpy.node import Node
from askwise_nodes.plumbing.spinning import run_node

def create():
    Node("resending").destroy_node()
    print(os.environ.get("{NAME}"))
    sys.exit()

run_node(create)
"""


def start(**variables):
    inherited = {key: value for key, value in os.environ.items() if key not in (NAME, "ROS_DISTRO")}
    done = subprocess.run([sys.executable, "-c", NODE], env=inherited | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_a_node_loads_a_profile_that_fast_dds_accepts():
    said = start()
    assert "fast_dds.xml" in said and "XMLPARSER" not in said


@pytest.mark.parametrize("distro", ["humble", "jazzy"])
def test_a_users_own_profile_is_the_one_that_is_read(tmp_path, distro):
    (own := tmp_path / "own.xml").write_text("<profiles><publisher profile_name='a'><wrong/></publisher></profiles>")
    said = start(**{NAME: str(own), "ROS_DISTRO": distro})
    assert "fast_dds.xml" not in said and "XMLPARSER" in said


def test_fast_dds_3_is_not_given_the_old_names():
    assert "fast_dds.xml" not in start(ROS_DISTRO="kilted")
