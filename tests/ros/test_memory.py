"""Memory through the real nodes, in one generated house."""

from askwise_msgs import msg
from askwise_msgs.action import Motion, Navigate
from askwise_msgs.srv import ChoosePlace, EditPlace, GiveVerdict, PointAt
from rclpy.action import ActionClient

from askwise_cli.demos.one_house import one_house
from askwise_nodes.plumbing import qos


def test_it_is_guided_once_goes_alone_is_killed_and_still_knows(graph, askwise, tmp_path):
    nodes = one_house("home", tmp_path, 0.0, 0.9)
    settings = nodes["navigator"] | {"bundle": "none"}
    graph.start("simulator", **nodes["simulator"] | {"motion_time": 0.0})
    navigator = graph.start("navigator", **settings)
    statuses = graph.listen(msg.MemoryStatus, "memory_status", qos.STATE)
    requests = graph.listen(msg.HelpRequest, "help_request", qos.STATE)
    states = graph.listen(msg.RunState, "run_state", qos.STATE)
    client, motion = ActionClient(graph.node, Navigate, "navigate"), ActionClient(graph.node, Motion, "motion")

    def send(instruction):
        graph.until(lambda: client.server_is_ready() and motion.server_is_ready())
        requests.clear()
        return graph.result(client.send_goal_async(Navigate.Goal(instruction=instruction))).get_result_async()

    def asked():
        graph.until(lambda: requests and requests[-1].state == msg.HelpRequest.OPEN)
        return requests[-1]

    def remembered(*labels):
        graph.until(lambda: statuses and tuple(place.label for place in statuses[-1].places) == labels)
        return statuses[-1]

    graph.until(lambda: statuses and statuses[-1].state == msg.MemoryStatus.READY)
    trip, request = send("go to the kitchen"), asked()
    goal = max(request.surroundings.places, key=lambda one: one.in_sight * abs(complex(one.position.x, one.position.y)))
    pointing = {"kind": PointAt.Request.VIEWPOINT, "viewpoint": goal.id, "stop": True}
    assert graph.call(PointAt, "point_at", request_id=request.id, **pointing).accepted
    guided = graph.result(trip).result
    (place,) = remembered("go to the kitchen").places
    assert guided.asks == 1 and place.viewpoint == goal.id and bytes(place.picture[0].data).startswith(b"\xff\xd8")

    alone = graph.result(send("Head over to the kitchen, please")).result
    assert (alone.outcome.code, alone.asks, alone.steps) == (msg.Outcome.STOPPED, 0, guided.steps)
    assert "remembers earlier trips" in alone.guarantee
    graph.until(lambda: states[-1].run_id == alone.run_id and len(states[-1].steps) == alone.steps)
    assert {step.source for step in states[-1].steps} == {msg.StepTaken.MEMORY}
    assert "go to the kitchen" in {state.destination for state in states}

    trip, request = send("go to the kitchen sink"), asked()
    assert request.cause == request.WHICH_PLACE and request.places[0].picture
    assert abs(request.places[0].position.x - goal.position.x) < 1e-6
    assert "no place 7" in graph.call(ChoosePlace, "choose_place", request_id=request.id, place=7).reason
    assert graph.call(ChoosePlace, "choose_place", request_id=request.id, place=place.id).accepted
    chosen = graph.result(trip).result
    assert chosen.asks == 1 and remembered("go to the kitchen sink").places[0].trips == 2
    assert "is read when configuring" in graph.set("navigator", memory=False)
    askwise("memory", "erase", "journal").refused("another program is writing")

    navigator.kill()
    navigator.wait()
    statuses.clear()
    graph.start("navigator", **settings)
    assert remembered("go to the kitchen sink").surroundings.places
    graph._clients.clear()
    assert graph.call(GiveVerdict, "give_verdict", verdict=msg.Verdict(run_id=chosen.run_id, arrived=False)).accepted
    remembered("go to the kitchen")
    assert graph.call(EditPlace, "edit_place", action=EditPlace.Request.NAME, place=place.id, name="Galley").accepted
    remembered("Galley")
    assert graph.call(EditPlace, "edit_place", action=EditPlace.Request.ERASE_ALL).accepted
    assert not remembered().surroundings.places
