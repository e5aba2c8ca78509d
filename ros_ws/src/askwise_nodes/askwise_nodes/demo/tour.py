"""Sends a navigator the job's "goals" one after another, and gives each episode's trace."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from askwise_msgs.action import Navigate
from askwise_msgs.msg import EpisodeEvent, PredictionSet
from askwise_msgs.srv import ScoreRun

from askwise import InputError
from askwise_nodes.demo.runner import Runner, run_demo
from askwise_nodes.plumbing import qos
from askwise_robot.trip.codes import Outcome

_FAULTS = (Outcome.HELP_TIMEOUT, Outcome.POLICY_FAILED, Outcome.OBSERVATION_FAILED, Outcome.MOTION_FAILED)


def tour(runner: Runner, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    all_sets: dict[str, list[PredictionSet]] = defaultdict(list)
    all_executed: dict[str, list[int]] = defaultdict(list)

    def on_set(decided: PredictionSet) -> None:
        all_sets[decided.run_id].append(decided)

    def on_event(event: EpisodeEvent) -> None:
        if event.kind == EpisodeEvent.EXECUTED:
            all_executed[event.run.run_id].append(event.executed)

    runner.create_subscription(PredictionSet, "prediction_set", on_set, qos.RECORD)
    runner.create_subscription(EpisodeEvent, "episode_events", on_event, qos.RECORD)
    scorer = runner.create_client(ScoreRun, "score_run")
    runner.until(scorer.service_is_ready)

    def run(goal: Navigate.Goal) -> dict[str, Any]:
        handle = runner.result(runner.navigate.send_goal_async(goal))
        if not handle.accepted:
            raise InputError(f"the navigator rejected episode {goal.episode}. Has it an instruction?")
        result = runner.result(handle.get_result_async()).result
        outcome = Outcome(result.outcome.code)
        if outcome in _FAULTS:
            raise InputError(f"episode {goal.episode} failed: {result.outcome.message}")
        score = runner.query(scorer, ScoreRun.Request(run_id=result.run_id))
        sets, executed = all_sets[result.run_id], all_executed[result.run_id]
        runner.until(lambda: len(executed) == result.steps and len(sets) == result.steps + (outcome is Outcome.ABORTED))
        del all_sets[result.run_id], all_executed[result.run_id]
        steps = [
            {
                "labels": list(decided.labels),
                "probabilities": list(decided.probabilities),
                "actions": list(decided.actions),
                "best": decided.best,
                "asked": decided.ask,
                "action": action,
            }
            for decided, action in zip(sets, [*executed, None], strict=False)
        ]
        success = outcome is not Outcome.ABORTED and bool(score.values[score.names.index("success")])
        return {"episode": goal.episode, "instruction": goal.instruction, "steps": steps, "success": success}

    return (run(Navigate.Goal(**goal)) for goal in job["goals"])


if __name__ == "__main__":
    run_demo(tour)
