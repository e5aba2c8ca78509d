from askwise_nodes.simulator.node import main as main
