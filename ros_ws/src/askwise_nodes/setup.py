from setuptools import find_packages, setup

NODES = [
    "concept_reasoner",
    "console",
    "cost_threshold",
    "doctor",
    "driver",
    "monitor",
    "perceiver",
    "recorder",
    "terminal_operator",
    "navigator",
    "oracle",
    "simulator",
]

setup(
    name="askwise_nodes",
    version="0.1.0",
    packages=find_packages(),
    package_data={"askwise_nodes.console": ["static/*"], "askwise_nodes.plumbing": ["*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/askwise_nodes"]),
        ("share/askwise_nodes", ["package.xml"]),
    ],
    entry_points={"console_scripts": [f"{node} = askwise_nodes.{node}:main" for node in NODES]},
)
