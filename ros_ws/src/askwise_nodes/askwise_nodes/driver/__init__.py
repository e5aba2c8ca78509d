from askwise_nodes.driver.node import main as main
