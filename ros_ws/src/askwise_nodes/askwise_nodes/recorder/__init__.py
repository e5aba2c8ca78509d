from askwise_nodes.recorder.node import RecorderParameters as RecorderParameters
from askwise_nodes.recorder.node import main as main
