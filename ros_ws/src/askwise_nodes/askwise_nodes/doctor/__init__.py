from askwise_nodes.doctor.node import main as main
