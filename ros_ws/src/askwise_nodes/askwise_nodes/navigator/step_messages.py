"""What the navigator publishes about one step, which was decided on `trip.seen`."""

from array import array

from askwise_msgs import msg
from askwise_msgs.action import Motion
from std_msgs.msg import Header

from askwise.distribution import as_row
from askwise_nodes.navigator.memory_messages import offered_places
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing.conversions import candidate_message, pose_from_message
from askwise_nodes.plumbing.surroundings import corner_messages, point_message
from askwise_policies.geometry import Pose, compose
from askwise_robot.trip.commands import Observe
from askwise_robot.trip.events import Ended
from askwise_robot.trip.steps import Step


def observation_request(header: Header, trip: TripFacts, wanted: Observe) -> msg.ObservationRequest:
    previous = wanted.previous
    return msg.ObservationRequest(
        header=header,
        id=wanted.id,
        run_id=trip.info.run_id,
        episode=trip.info.episode,
        instruction=wanted.instruction,
        step=wanted.step,
        previous=[candidate_message(previous.chosen)] if previous else [],
        previous_index=previous.action if previous else -1,
        brief=wanted.brief,
    )


def prediction_set(header: Header, trip: TripFacts, step: Step) -> msg.PredictionSet:
    decision = step.decision
    return msg.PredictionSet(
        header=header,
        run_id=trip.info.run_id,
        observation_id=step.observation_id,
        step=step.number,
        candidate_ids=[candidate.id for candidate in step.candidates],
        labels=[candidate.label for candidate in step.candidates],
        logits=array("d", as_row(step.inference.logits).tolist()),
        probabilities=array("d", decision.probabilities.tolist()),
        actions=array("I", decision.actions),
        best=decision.best,
        ask=decision.ask,
        reason=decision.reason,
        request_id=step.request_id,
        threshold=trip.info.threshold,
    )


def help_request(header: Header, trip: TripFacts, step: Step) -> msg.HelpRequest:
    decision = step.decision
    assert step.cause
    return msg.HelpRequest(
        header=header,
        id=step.request_id,
        boot_id=trip.boot_id,
        run_id=trip.info.run_id,
        observation_id=step.observation_id,
        episode=trip.info.episode,
        step=step.number,
        instruction=trip.instruction,
        cause=step.cause.value,
        reason=decision.reason,
        pose=trip.seen.pose,
        candidates=[candidate_message(candidate) for candidate in step.candidates],
        probabilities=decision.probabilities.tolist(),
        valid=decision.valid.tolist(),
        actions=decision.actions,
        best=decision.best,
        steps=list(trip.steps),
        places=offered_places(trip, step),
        surroundings=trip.surroundings,
        views=captions(trip.seen),
        reach=float(trip.reach),
        patch=corner_messages(step.patch),
    )


def captions(seen: msg.Observation) -> list[msg.View]:
    """The views that have a caption, without their pictures and features."""
    return [
        msg.View(heading=view.heading, elevation=view.elevation, caption=view.caption)
        for view in seen.views
        if view.caption
    ]


def motion_goal(header: Header, trip: TripFacts, step: Step) -> Motion.Goal:
    return Motion.Goal(
        header=header,
        observation_id=step.observation_id,
        run_id=trip.info.run_id,
        boot_id=trip.boot_id,
        origin=trip.seen.pose,
        candidate=candidate_message(step.chosen),
        index=step.action,
        answered=step.source == "operator",
    )


def source(step: Step) -> int:
    return int(getattr(msg.StepTaken, step.source.upper()))


def step_taken(trip: TripFacts, step: Step) -> msg.StepTaken:
    start, chosen = pose_from_message(trip.seen.pose), step.chosen
    return msg.StepTaken(
        source=source(step),
        responder=step.responder,
        label=chosen.label or chosen.id,
        caption=chosen.caption,
        path=[point_message(compose(start, move)) for move in (Pose(), *chosen.path)],
    )


def outcome(ended: Ended) -> msg.Outcome:
    return msg.Outcome(code=ended.outcome.value, message=ended.message)
