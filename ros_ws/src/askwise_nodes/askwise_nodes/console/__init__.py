from askwise_nodes.console.node import main as main
