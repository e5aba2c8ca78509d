"""What the navigator publishes about one step. `seen` is the observation on which it was decided."""

from array import array

from askwise_msgs import msg
from askwise_msgs.action import Motion
from std_msgs.msg import Header

from askwise.distribution import as_row
from askwise_nodes.plumbing.conversions import candidate_message
from askwise_robot.episode import Navigation, Step


def prediction_set(header: Header, run: msg.RunInfo, seen: msg.Observation, step: Step) -> msg.PredictionSet:
    decision = step.decision
    return msg.PredictionSet(
        header=header,
        run_id=run.run_id,
        observation_id=seen.request.id,
        step=seen.request.step,
        candidate_ids=[candidate.id for candidate in step.candidates],
        labels=[candidate.label for candidate in step.candidates],
        logits=array("d", as_row(step.inference.logits).tolist()),
        probabilities=array("d", decision.probabilities.tolist()),
        actions=array("I", decision.actions),
        best=decision.best,
        ask=decision.ask,
        reason=decision.reason,
        request_id=step.request_id,
        threshold=run.threshold,
    )


def help_request(header: Header, run: msg.RunInfo, seen: msg.Observation, step: Step, boot_id: str) -> msg.HelpRequest:
    decision = step.decision
    return msg.HelpRequest(
        header=header,
        id=step.request_id,
        boot_id=boot_id,
        run_id=run.run_id,
        observation_id=seen.request.id,
        episode=run.episode,
        step=seen.request.step,
        instruction=seen.request.instruction,
        reason=decision.reason,
        pose=seen.pose,
        candidates=[candidate_message(candidate) for candidate in step.candidates],
        probabilities=decision.probabilities.tolist(),
        valid=decision.valid.tolist(),
        actions=decision.actions,
        best=decision.best,
    )


def motion_goal(header: Header, run: msg.RunInfo, seen: msg.Observation, step: Step, boot_id: str) -> Motion.Goal:
    return Motion.Goal(
        header=header,
        observation_id=seen.request.id,
        run_id=run.run_id,
        boot_id=boot_id,
        origin=seen.pose,
        candidate=candidate_message(step.chosen),
        index=step.action,
    )


def outcome(navigation: Navigation) -> msg.Outcome:
    assert navigation.outcome
    return msg.Outcome(code=navigation.outcome.value, message=navigation.message)


def executed_event(
    header: Header, run: msg.RunInfo, seen: msg.Observation, step: Step, response: msg.HelpResponse | None
) -> msg.EpisodeEvent:
    event = msg.EpisodeEvent(
        header=header,
        kind=msg.EpisodeEvent.EXECUTED,
        run=run,
        step=seen.request.step,
        observation_id=seen.request.id,
        proposed=step.decision.best,
        executed=step.action,
        helped=step.source != "policy",
    )
    if response is not None:
        event.responder, event.answered_at = response.responder, response.header.stamp
    return event
