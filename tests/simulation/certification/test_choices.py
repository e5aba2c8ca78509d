"""The choice of a family, the ladder that a certificate keeps, and certificates by building."""

import json
from dataclasses import replace

import numpy as np
import pytest

from askwise import Calibration, Gate, InputError, Steering
from askwise.certification import families
from askwise.certification.selection import Outcomes, Point
from askwise.conformal.asking.rules import ConfidenceRule
from askwise_sim import RouteSplit, WorldSpec, certify
from askwise_sim.certification.trees import EpisodeTrees
from simulation.certification.test_closed_loop import Corridor, SureWhenWrong


def halls(count, routes=2):
    world = Corridor(count * routes)
    world.episodes = [replace(e, scene=f"hall {n // routes}") for n, e in enumerate(world.episodes)]
    return world


@pytest.fixture(scope="module")
def by_building():
    return certify(halls(58), SureWhenWrong(), unit="scene", families=["confidence"]).calibration


def test_29_buildings_certify_the_mean_over_new_ones(by_building):
    assert (by_building.certificate.scenes, by_building.certificate.routes, by_building.unit) == (29, 58, "scene")
    assert "new buildings drawn like the 29" in by_building.guarantee.statement
    assert "one building can fall short" in by_building.guarantee.statement
    parts = [{e.scene for e in part} for part in vars(RouteSplit.at_random(halls(58).episodes, 0, "scene")).values()]
    assert [*map(len, parts)] == [20, 29, 9] and len(set.union(*parts)) == 58


def test_fewer_are_refused_however_many_routes_they_have(askwise, tmp_path):
    result = certify(halls(57, 20), SureWhenWrong(), unit="scene")
    assert result.calibration is None and (result.verdict.scenes, result.verdict.routes_needed) == (28, 29)
    with pytest.raises(InputError, match=r"scene hall \d+ is in both"):
        certify(world := halls(80), SureWhenWrong(), unit="scene", split=RouteSplit.at_random(world.episodes))
    finished = askwise("certify", "--houses", 11, "--routes", 1, "--unit", "scene", "-o", "c.json", "--json")
    said = json.loads(finished.out)
    assert finished.code == 1 and "needs 29" in said["statement"] and not (tmp_path / "c.json").exists()
    assert (
        said["scenes_needed"] == askwise("plan", "--success", 0.9, "--unit", "scene", "--json").json()["scenes"] == 58
    )


def test_the_file_keeps_the_rules_for_steering(by_building, tmp_path):
    by_building.save(tmp_path / "c.json")
    gate = Gate.load(tmp_path / "c.json")
    assert Calibration.load(tmp_path / "c.json").ladder == by_building.ladder
    steering = Steering(0.3, gate)
    assert steering.gate.rule == gate.rule and "certificate does not hold" in steering.guarantee().statement
    for trip in map(str, range(80)):
        steering.begin(trip), steering.end(trip), steering.verdict(trip, True)
    assert steering.gate.rule.doubt > gate.rule.doubt


def test_a_fitted_rule_that_only_remembers_its_routes_is_not_picked(monkeypatch):
    class Trees:
        def prepare(self, rules, episodes):
            pass

        def run(self, remembered, episodes):
            return Outcomes(np.isin(episodes, remembered) | (len(remembered) == 0), np.ones(len(episodes)))

    rule, groups = ConfidenceRule(doubt=0), np.arange(30) // 3
    sweeps = {"confidence": [Point(rule, "", 1.0, 3.0)], "fitted": [Point(rule, "", 1.0, 1.0)]}
    monkeypatch.setattr(families, "family_rules", lambda _, __, episodes, *___: [(episodes, "remembers")])
    assert families.pick_family(sweeps, Trees(), groups, 0.9, 0) == "confidence"
    monkeypatch.setattr(families, "family_rules", lambda *_: [((), "carries over")])
    assert families.pick_family(sweeps, Trees(), groups, 0.9, 0) == "fitted"


@pytest.mark.filterwarnings("ignore:.*threshold is infinite")
def test_trees_that_flatter_cannot_make_a_certificate(monkeypatch, demo_policy):
    world, run = WorldSpec(houses=5, style="office").open(), EpisodeTrees.run
    monkeypatch.setattr(EpisodeTrees, "run", lambda *given: run(*given)._replace(success=np.ones(len(given[2]))))
    verdict = certify(world, demo_policy, 0.75, families=["confidence"]).verdict
    assert verdict.chosen.asks > 0 and not verdict.trials[-1].passed
