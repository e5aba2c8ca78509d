from askwise_nodes.navigator.node import main as main
