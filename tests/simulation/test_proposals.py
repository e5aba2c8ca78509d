"""Policies without logits, on whole trips."""

import warnings
from contextlib import closing
from statistics import fmean

import pytest
from benchmarks.proposals import PathsOnly

from askwise import Gate, InputError, Steering, calibrate
from askwise_policies import PolicyServer, Pose
from askwise_policies.proposals.voted import voted
from askwise_robot.trip.codes import Cause, Outcome, Phase
from askwise_robot.trip.machine import TripMachine
from askwise_sim import Driving, WorldSpec, as_rollouts, certify, run_episodes, run_steered
from proposers import SEEN, STEPS, Scripted
from servers import running


def decided(proposal, gate=None):
    policy, machine = voted(Scripted([proposal])), TripMachine("Go.", gate)
    machine.policy_ready(machine.command.id, policy.reset("Go."))
    machine.observed(machine.command.id, SEEN)
    machine.scored(machine.command.id, policy.infer(machine.command.state, SEEN))
    return machine


def test_alone_it_drives_its_own_proposal_and_an_operators_choice_is_driven_as_shown():
    alone = decided("forward 75 cm")
    assert alone.phase is Phase.MOVING and alone.step.chosen.path == (Pose(0.75),)
    for proposal in ("forward 75 cm", "stop"):
        helped = decided(proposal, Steering(0.9).gate)
        helped.answer(helped.step.request_id, 1)
        helped.moved(helped.step.observation_id)
        assert helped.command.previous.chosen is STEPS[1] and not helped.ended


def test_what_cannot_be_read_is_asked_about_whatever_the_rule():
    machine = decided("As a language model, I cannot walk.")
    assert machine.phase is Phase.ASKING and machine.step.cause is Cause.UNREADABLE
    assert "I cannot walk" in machine.step.decision.reason


def test_with_nobody_to_ask_it_ends_the_episode_where_it_stands(test_houses):
    lost = Scripted(["?"], action_space="graph")
    (run,) = run_episodes(test_houses, lost, episodes=test_houses.episodes[:1])
    assert (run.outcome, run.metrics["length"], run.metrics["arrived"]) == (Outcome.POLICY_FAILED, 0, 0)
    (run,) = run_episodes(test_houses, lost, Driving("teacher"), test_houses.episodes[:1])
    assert run.metrics["arrived"]
    lost.voting = None
    with pytest.raises(InputError, match="must say how they vote"):
        list(run_episodes(test_houses, lost))


def calibrated(world, policy, driver):
    driving = Driving(driver)
    rollouts = as_rollouts(list(run_episodes(world, policy, driving)), driving.conditions(world, policy))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        made = calibrate(rollouts, 0.3)
    assert not made.evidence.slips, [str(one.message) for one in caught]
    return made


def test_samples_claim_sets_and_no_more_than_holds_when_it_drives_its_own_moves(demo_policy, test_houses):
    policy = PathsOnly(demo_policy, 32, 0)
    for driver, proviso in (("policy", "asked"), ("teacher", "on_path")):
        gate = Gate(calibrated(test_houses, policy, driver))
        assert gate.calibration.guarantee.coverage == 0.7
        helped = gate.guarantee(Driving("assisted", gate).conditions(test_houses, policy))
        assert (helped.kind, helped.success, helped.claim.facts["proviso"]) == ("partial_coverage", None, proviso)
    with pytest.raises(InputError, match="another model"):
        list(run_episodes(test_houses, PathsOnly(demo_policy, 8, 0), Driving("assisted", gate)))


def test_one_proposal_claims_no_sets_and_is_certified_and_steered(demo_policy, test_houses):
    greedy = PathsOnly(demo_policy, 1, 0)
    assert [loss.code for loss in calibrated(test_houses, greedy, "policy").guarantee.losses] == ["one_proposal"]
    made = certify(WorldSpec(24).open(), greedy, 0.6, 0.2, alpha=0.4, families=["confidence"]).calibration
    assert made.guarantee.kind == "certified_success" and made.guarantee.coverage is None
    assert made.guarantee.sets.kind == "none"
    runs = list(run_steered(test_houses, greedy, Steering(0.8)))
    assert fmean(run.metrics["arrived"] for run in runs) >= 0.8
    assert 0 < sum(run.asks for run in runs) < sum(len(run.steps) for run in runs)


def test_a_served_sampler_is_checked_rolled_out_and_calibrated(askwise, demo_policy):
    with running(PolicyServer(PathsOnly(demo_policy, 8, 0), port=0)) as server:
        assert askwise("policy", "check", server.url).code == 0
        assert askwise("rollout", "--houses", 4, "--policy", server.url, "-o", "r.jsonl", "--json").json()["episodes"]
    made = askwise("calibrate", "r.jsonl", "--alpha", 0.3, "-o", "c.json", "--json").json()
    assert made["guarantee"]["conditions"]["proposals"] == 8


def test_in_habitat_it_is_told_what_was_really_done(habitat_python):
    policy = Scripted(["turn left 45 degrees"], ["stop"])
    with closing(WorldSpec(houses=1, routes=1, habitat_python=habitat_python, action_space="vln-ce").open()) as world:
        list(run_episodes(world, policy))
        assert policy.seen[1].odometry.yaw == policy.seen[1].previous.path[-1].yaw == pytest.approx(0.7854, abs=1e-3)
        (run,) = run_episodes(world, policy, Driving("teacher", max_steps=120))
    assert run.metrics["arrived"] and policy.seen[-1].previous.id in ("forward", "left", "right")
