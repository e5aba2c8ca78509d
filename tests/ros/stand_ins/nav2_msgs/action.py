"""Nav2's two actions with their own field names, carried by our Motion type, since nav2_msgs cannot be installed."""

from askwise_msgs.action import Motion


def _action(make):
    class Maker(type):
        def __call__(cls, **fields):
            return make(**fields)

        def __instancecheck__(cls, goal):
            return isinstance(goal, Motion.Goal)

    class Action(Motion):
        Goal = Maker("Goal", (), {})

    return Action


NavigateToPose = _action(lambda pose, behavior_tree: Motion.Goal(header=pose.header, origin=pose.pose))
Spin = _action(lambda target_yaw: Motion.Goal(observation_id=repr(target_yaw)))
Motion.Result.error_code = property(lambda result: int(result.message or 0))
