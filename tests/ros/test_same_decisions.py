import pytest

from askwise import Gate, InputError
from askwise_cli.demos.through_ros import run_through_ros
from askwise_cli.demos.traces import Trace
from askwise_sim import Driving, Oracle, WorldSpec, run_episodes

HOUSES = WorldSpec(houses=30, routes=1)


@pytest.mark.parametrize(("tau", "error_rate"), [(1, 0.0), (2, 0.4)])
def test_the_nodes_decide_as_the_offline_loop(tau, error_rate, test_houses, demo_policy, demo_calibration, tmp_path):
    driving = Driving("assisted", Gate.load(demo_calibration, tau), Oracle(error_rate, seed=5))
    offline = [Trace.of(run) for run in run_episodes(test_houses, demo_policy, driving)]
    navigator = {"calibration": demo_calibration, "tau": float(tau), "help_timeout": 30}  # as YAML mistypes them
    live = list(
        run_through_ros(HOUSES, test_houses.episodes, navigator, tmp_path, {"error_rate": error_rate, "seed": 5})
    )
    assert [(trace.decisions, trace.success) for trace in live] == [
        (trace.decisions, trace.success) for trace in offline
    ]
    assert {step.asked for trace in live for step in trace.steps} == {True, False}
    for here, there in zip(live[0].steps, offline[0].steps, strict=True):
        assert here.probabilities == pytest.approx(there.probabilities, abs=1e-5)


def test_a_node_that_cannot_start_says_why(test_houses, tmp_path):
    with pytest.raises(InputError, match=r"navigator node exited with 2.*absent\.json"):
        list(run_through_ros(HOUSES, test_houses.episodes, {"calibration": tmp_path / "absent.json"}, tmp_path))
