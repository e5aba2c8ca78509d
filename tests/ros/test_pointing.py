"""Pointing and taking over, in the graph world and on a kinematic base."""

import math

import pytest
from askwise_msgs import msg
from askwise_msgs.action import Navigate
from askwise_msgs.srv import AnswerHelp, AskPlace, GiveVerdict, Instruct, PointAt, RevealRun
from geometry_msgs.msg import Point
from rclpy.action import ActionClient
from std_srvs.srv import Trigger

from askwise import Gate
from askwise.rollouts.from_journal import read_field_episodes
from askwise_nodes.plumbing import qos
from askwise_sim import Driving, Oracle, WorldSpec, run_episodes

WORLD = WorldSpec(houses=1).open()
EPISODE = WORLD.episodes[0]


class Operator:
    """The navigator asks at every step, and the test is its operator."""

    def __init__(self, graph, journal):
        self.graph, self.journal = graph, journal
        self.states = graph.listen(msg.RunState, "run_state", qos.STATE)
        self.sets = graph.listen(msg.PredictionSet, "prediction_set", qos.RECORD)
        self.requests = graph.listen(msg.HelpRequest, "help_request", qos.STATE)
        self._client, self._seen = ActionClient(graph.node, Navigate, "navigate"), set()
        graph.until(self._client.server_is_ready, 300)

    def begin(self, episode=EPISODE):
        goal = Navigate.Goal(episode=episode.id, instruction=episode.instruction)
        self.ended = self.graph.result(self._client.send_goal_async(goal)).get_result_async()

    def request(self):
        """The next open one. None once the episode has ended."""
        self.graph.until(lambda: self.ended.done() or self._new_requests())
        if self.ended.done():
            return None
        request = self._new_requests()[0]
        self._seen.add(request.id)
        [self.step] = self.graph.until(lambda: [one for one in self.sets if one.request_id == request.id])
        return request

    def _new_requests(self):
        return [one for one in self.requests[-1:] if one.state == one.OPEN and one.id not in self._seen]

    def point(self, state, **fields):
        return self.graph.call(PointAt, "point_at", request_id=state.id, responder="desk", **fields)

    def answer(self, state, **fields):
        response = msg.HelpResponse(request_id=state.id, **fields)
        return self.graph.call(AnswerHelp, "answer_help", response=response)

    def recorded(self, result):
        """The run as the journal has it once its verdict is in."""
        verdict = msg.Verdict(run_id=result.run_id, arrived=True, responder="desk")
        assert self.graph.call(GiveVerdict, "give_verdict", verdict=verdict).accepted

        def judged():
            written = any('"judged"' in line and result.run_id in line for line in self._lines())
            runs = read_field_episodes(self.journal) if written else ()
            return [run for run in runs if run.info.run_id == result.run_id and run.whole]

        return self.graph.until(judged)[0]

    def _lines(self):
        return [line for file in self.journal.glob("*.jsonl") for line in file.read_text().splitlines()]


@pytest.fixture(scope="module")
def operator(shared_graph, robot_policy, tmp_path_factory):
    journal = tmp_path_factory.mktemp("journal")
    shared_graph.start("simulator", houses=1)
    shared_graph.start("navigator", calibration=robot_policy["calibration"], tau=0)
    shared_graph.start("recorder", journal=journal)
    return Operator(shared_graph, journal)


def test_places_in_sight_lead_to_the_goal_with_fewer_asks_than_steps(operator):
    operator.begin()
    first, graph = operator.request(), operator.graph
    building, places = WORLD.buildings[EPISODE.scene], first.surroundings.places
    assert [building.node(place.id) for place in places] == building.in_sight(building.node(EPISODE.path[0]))
    hidden = next(name for name in building.names if name not in {place.id for place in places})
    for fields, cause in (
        ({"kind": PointAt.Request.VIEWPOINT, "viewpoint": hidden}, "not in sight"),
        ({"position": Point(x=50.0)}, "no viewpoint in sight"),
        ({"position": Point(x=math.nan)}, "finite"),
        ({}, "already there"),
    ):
        assert cause in operator.point(first, **fields).reason
    state = first
    while state:
        truth = graph.call(AskPlace, "ask_place", run_id=state.run_id, step=len(state.steps), reach=state.reach)
        place = {"position": truth.place[0].position if truth.place else Point(), "stop": truth.stop or not truth.place}
        preview, taken = operator.point(state, preview=True, **place), operator.point(state, **place)
        assert taken.accepted and taken.way == preview.way == operator.point(state, **place).way, taken.reason
        assert "already answered by desk" in operator.answer(state, action=0).reason
        state = operator.request()
    result = operator.ended.result().result
    assert (result.outcome.code, result.steps) == (
        msg.Outcome.STOPPED,
        len(EPISODE.path),
    ) and result.asks < result.steps
    graph.until(lambda: len(operator.states[-1].steps) == result.steps)
    truth, steps = graph.call(RevealRun, "reveal_run", run_id=result.run_id), operator.states[-1].steps
    assert truth.arrived and [step.source for step in steps].count(msg.StepTaken.OPERATOR) == result.asks
    assert [(s.path[0].x, s.path[0].y) for s in steps] == [pytest.approx((p.x, p.y), abs=1e-6) for p in truth.route]
    run = operator.recorded(result)
    assert len(run.interventions) == result.asks and not run.taken_over and run.verdict.arrived


def test_a_new_instruction_starts_the_policy_afresh_and_marks_the_trip(operator, demo_policy):
    graph, text = operator.graph, "Turn around and stop by the red sofa."
    assert "no trip" in graph.call(Trigger, "pause").message
    operator.begin()
    assert operator.answer(operator.request(), action=0).accepted
    before = operator.request()
    assert "not paused" in graph.call(Trigger, "resume").message
    assert graph.call(Trigger, "pause").success and "not open" in operator.answer(before, action=0).reason
    assert "empty" in graph.call(Instruct, "instruct", instruction=" ").reason
    assert "not the one" in graph.call(Instruct, "instruct", instruction=text, run_id="old").reason
    assert graph.call(Instruct, "instruct", instruction=text).accepted
    graph.until(
        lambda: operator.states[-1].instruction == text and operator.requests[-1].state == msg.HelpRequest.CANCELLED
    )
    graph.idle(0.5)  # in which nothing may happen
    assert operator.states[-1].paused and operator.requests[-1].id == before.id and operator.sets[-1] is operator.step
    assert graph.call(Trigger, "resume").success
    after = operator.request()
    state = graph.until(lambda: operator.states[-1].observation_id == after.observation_id and operator.states[-1])
    assert (after.instruction, len(after.steps), state.taken_over, state.paused) == (text, 1, True, False)
    trip = WORLD.start(EPISODE)
    trip.execute(trip.observe().candidates[0], 0)
    fresh = type(seen := trip.observe())(seen.candidates, seen.views)
    assert list(operator.step.logits) == pytest.approx(
        demo_policy.infer(demo_policy.reset(text), fresh).logits, abs=1e-4
    )
    assert operator.answer(after, action=list(operator.step.candidate_ids).index("stop")).accepted
    result = graph.result(operator.ended).result
    assert result.outcome.code == msg.Outcome.STOPPED and "took this episode over" in result.guarantee
    run = operator.recorded(result)
    assert run.taken_over and run.verdict.taken_over
    assert [one.what for one in sorted(run.interventions, key=lambda one: one.at)] == [
        "paused",
        "instructed",
        "resumed",
    ]


def test_the_simulated_operator_points_on_ros_as_it_does_offline(operator, demo_policy, robot_policy):
    operator.graph.start("oracle", answers="place", error_rate=0.3, seed=1)
    driving = Driving("assisted", Gate.load(robot_policy["calibration"], 0), Oracle(0.3, 1, "place"))
    for run in run_episodes(WORLD, demo_policy, driving, WORLD.episodes[:3]):
        operator.begin(run.episode)
        operator.graph.until(operator.ended.done, 300)
        result = operator.ended.result().result
        assert (result.steps, result.asks) == (len(run.steps), run.asks)
