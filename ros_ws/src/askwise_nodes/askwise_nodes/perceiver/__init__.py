from askwise_nodes.perceiver.node import main as main
