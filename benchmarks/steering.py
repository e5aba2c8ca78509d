"""A rule that was certified in generated homes, and a cold start, on trips through generated offices."""

import argparse
import json
from collections.abc import Iterable
from statistics import fmean

from askwise import Gate, Steering
from askwise_policies import DEMO_BUNDLE, load_policy
from askwise_sim import Driving, Run, WorldSpec, certify, run_episodes, run_steered

_TARGET = 0.9


def figures(runs: Iterable[Run]) -> dict[str, float]:
    arrived, asks = zip(*((run.metrics["arrived"], run.asks) for run in runs), strict=True)
    return {"success": fmean(arrived), "asks_per_episode": fmean(asks)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.steering", description=__doc__)
    parser.add_argument("--homes", type=int, default=80, help="to certify in, with five routes each")
    parser.add_argument("--offices", type=int, default=120, help="to steer through, with five trips each")
    arguments, policy = parser.parse_args(), load_policy(DEMO_BUNDLE, "cpu")
    made = certify(WorldSpec(arguments.homes, "certification").open(), policy, _TARGET).calibration
    assert made and made.certificate, "nothing was certified: give more homes"
    gate, offices = Gate(made), WorldSpec(arguments.offices, style="office").open()
    results = {
        "certified_in_homes": {"rule": gate.rule.describe(), "success": made.certificate.observed_success},
        "not_steered": figures(run_episodes(offices, policy, Driving("assisted", gate))),
        "asking_always": figures(run_episodes(offices, policy, Driving("assisted", Steering(_TARGET).gate))),
    }
    for name, steering in (
        ("steered", Steering(_TARGET, gate)),
        ("steered_with_verdicts_on_30_percent", Steering(_TARGET, gate, 0.3, seed=0)),
        ("cold_start", Steering(_TARGET)),
    ):
        results[name] = figures(run_steered(offices, policy, steering)) | {"bound": steering.status().success_bound}
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
