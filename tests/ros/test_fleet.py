"""What the nodes leave for later, so that many of them can run at once, still gets done."""

from askwise_msgs import msg, srv
from std_srvs.srv import Trigger

from askwise_nodes.console.board import Board
from askwise_nodes.console.link import Link
from askwise_nodes.plumbing import qos

ROBOTS = ("a", "b", "c")


def serve(graph, kind, name):
    return graph.node.create_service(kind, name, lambda _, reply: reply)


def station(graph):
    """Gives a function that lists the services of each robot that the page would show."""
    board = Board()
    Link(graph.node, board)
    hearts = [graph.node.create_publisher(msg.Heartbeat, f"{name}/heartbeat", qos.HEARTBEAT) for name in ROBOTS]

    def beat():
        for heart in hearts:
            heart.publish(msg.Heartbeat(boot_id="boot"))

    graph.node.create_timer(0.1, beat)
    return lambda: {robot["name"].rpartition("/")[2]: robot["services"] for robot in board.snapshot()["robots"]}


def test_the_console_follows_every_robots_services_as_they_come_and_go(graph):
    shown = station(graph)
    for name in ROBOTS:
        serve(graph, srv.AnswerHelp, f"{name}/answer_help")
    graph.until(lambda: shown() == {name: ["answer_help"] for name in ROBOTS})
    late = [serve(graph, Trigger, f"{name}/turn_blind") for name in ROBOTS]
    graph.until(lambda: shown() == {name: ["answer_help", "turn_blind"] for name in ROBOTS})
    for service in late:
        graph.node.destroy_service(service)
    graph.until(lambda: shown() == {name: ["answer_help"] for name in ROBOTS})


def test_a_robot_is_shown_only_once_it_can_be_answered_and_then_with_its_services(graph):
    shown = station(graph)
    serve(graph, srv.AnswerHelp, "a/answer_help")
    serve(graph, Trigger, "b/turn_blind")
    graph.until(shown)
    graph.idle(0.5)
    assert list(shown()) == ["a"]
    serve(graph, srv.AnswerHelp, "b/answer_help")
    assert graph.until(lambda: shown().get("b")) == ["answer_help", "turn_blind"]


def test_a_running_node_warns_of_a_publisher_whose_qos_does_not_match(graph, tmp_path):
    health = graph.health()
    graph.start("recorder", journal=tmp_path / "journal")
    graph.until(lambda: health)
    assert "incompatible QoS" not in graph.log("recorder")
    graph.node.create_publisher(msg.Verdict, "verdicts", qos.SENSOR)
    graph.until(lambda: "incompatible QoS" in graph.log("recorder"))
