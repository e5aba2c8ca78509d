"""The latest episode as a person watches it."""

from askwise_msgs import msg
from rclpy.node import Node
from std_msgs.msg import Header

from askwise_nodes.navigator import step_messages
from askwise_nodes.navigator.episode_run import EpisodeRun
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.surroundings import point_message
from askwise_policies.geometry import Pose, compose
from askwise_robot.episode import Event, Phase


class RunStates:
    def __init__(self, node: Node, boot_id: str) -> None:
        self._clock, self._boot_id = node.get_clock(), boot_id
        self._publisher = node.create_publisher(msg.RunState, "run_state", qos.STATE)
        self._steps: list[msg.StepTaken] = []
        self._frame = ""

    def __call__(self, run: EpisodeRun, event: Event) -> None:
        core, step = run.navigation, run.navigation.current
        self._frame = run.seen.header.frame_id if run.seen else self._frame
        if event == "started":
            self._steps = []
        elif event == "executed":
            done, pose = core.steps[-1], pose_from_message(run.seen.pose)
            path = [point_message(compose(pose, move)) for move in (Pose(), *done.chosen.path)]
            source = getattr(msg.StepTaken, done.source.upper())
            self._steps.append(
                msg.StepTaken(source=source, label=done.chosen.label, caption=done.chosen.caption, path=path)
            )
        state = msg.RunState(
            header=Header(stamp=self._clock.now().to_msg(), frame_id=self._frame),
            boot_id=self._boot_id,
            run_id=run.info.run_id,
            instruction=run.instruction,
            steps=self._steps,
            asks=core.asks,
            taken_over=core.taken_over,
            reach=run.reach,
        )
        if core.phase is Phase.ENDED:
            state.outcome = step_messages.outcome(core)
        elif core.phase is Phase.ASKING and step:
            state.request_id, state.cause = step.request_id, getattr(msg.RunState, step.cause.upper())
        else:
            state.paused, state.pause_reason = bool(run.paused), run.paused
            state.way = [point_message(compose(run.origin, point)) for point in (core.way.points if core.way else ())]
        self._publisher.publish(state)
