import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askwise import InputError, Rollouts
from askwise_policies import STOP, Candidate, Observation, Pixel, PolicyServer, Pose, Proposals, Voting, load_policy
from askwise_policies.geometry import compose
from askwise_policies.proposals.voted import voted
from proposers import SEEN, STEPS, Scripted
from servers import running

STOPS, FORWARD, LEFT, RIGHT = range(4)


def vote(policy, seen=SEEN):
    policy = voted(policy)
    logits, _, ballot = policy.infer(policy.reset("Go."), seen)
    return np.exp(logits), ballot


@pytest.mark.parametrize(
    ("proposal", "candidate", "end"),
    [
        ("The next action is move forward 75 cm.", FORWARD, (0.75, 0, 0)),
        ("The next action is turn left 45 degree.", LEFT, (0, 0, 45)),
        ("turn right 90 degrees, forward 1 m", RIGHT, (0, -1, -90)),
        ("↑↑←", FORWARD, (0.5, 0, 15)),
        ("→→→→→→↑STOP", RIGHT, (0, -0.25, -90)),
        ([1, 1, 1, 0], FORWARD, (0.75, 0, 0)),
        (np.array([2, 2]), LEFT, (0, 0, 30)),
        (3, RIGHT, (0, 0, -15)),
        (np.array([[0, 0], [0.5, 0], [0.5, 0.5]]), FORWARD, (0.5, 0.5, 90)),
        ([(-1.0, 0.1)], LEFT, (-1, 0.1, 174.29)),
        ([[0.0, 0.0, -0.1], [0.0, 0.0, -math.pi / 6]], RIGHT, (0, 0, -30)),
        (Pixel(39.5, 10), RIGHT, (0.5 / math.sqrt(2), -0.5 / math.sqrt(2), -45)),
    ],
)
def test_each_form_votes_for_the_way_that_it_sets_out_and_is_the_move(proposal, candidate, end):
    chances, ballot = vote(Scripted([proposal], field_of_view=90))
    x, y, _, yaw = ballot.moves[candidate].path[-1]
    assert chances.argmax() == candidate and not ballot.spoiled and ballot == STEPS
    assert (x, y, math.degrees(yaw)) == pytest.approx(end, abs=0.01)


@pytest.mark.parametrize(
    "proposal",
    ["I think I should stop because I have finished the instruction.", "The next action is stop.", "STOP", 0, [0, 1]],
)
def test_ways_to_stop(proposal):
    chances, ballot = vote(Scripted([proposal]))
    assert chances.argmax() == STOPS and not any(ballot.moves) and not ballot.spoiled


@pytest.mark.parametrize(
    "proposal",
    [
        "", "Do not stop.", "I cannot move forward 75 cm.", "forward 75 m", "↓", "↑ maybe", "stop" + " " * 3000 + "not",
        5, True, [1.0, 1.0], [], None, [[0, 0, 0]] * 10, [[1, math.nan]], [[1, 0], [1, 0, 0]], [[250, 0]], {"go": 1},
        Pixel(40, 0), Pixel(math.nan, 0), b"stop",
    ],
)  # fmt: skip
def test_what_cannot_be_read_is_never_a_move_nor_a_stop(proposal):
    chances, ballot = vote(Scripted([proposal], field_of_view=90))
    assert ballot.spoiled and not any(ballot.moves) and chances == pytest.approx([0.25] * 4)


@given(st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=12))
def test_whatever_it_says_the_chances_add_up_and_any_move_is_bounded(proposal):
    chances, ballot = vote(Scripted([proposal], reach=2))
    assert chances.sum() == pytest.approx(1) and chances.min() > 0
    assert all(math.hypot(*pose[:2]) <= 2.001 for move in ballot.moves if move for pose in move.path)


def test_votes_are_counted_with_a_share_for_what_nobody_sampled():
    chances, ballot = vote(Scripted(["forward 25 cm", "forward 50 cm", "forward 3 m", "←", "?", "←", "↑↑"]))
    assert chances == pytest.approx(np.array([0.5, 4.5, 2.5, 0.5]) / 8)
    assert ballot.moves[FORWARD].path[-1].x == 0.5 and not ballot.spoiled
    assert "'?'" in vote(Scripted(["↑", "?", "?"]))[1].spoiled


@pytest.mark.parametrize("unsampled_are_real", [True, False])
def test_candidates_that_got_no_vote_are_not_taken_for_padding(unsampled_are_real):
    rng, logits = np.random.default_rng(0), np.empty((200, 6))
    for row in logits:
        sampled = rng.integers(2, 6)
        shares = np.full(6, 1 / 6)
        shares[:sampled] += 1 + rng.multinomial(32 - sampled, np.full(sampled, 1 / sampled))
        row[:] = np.log(shares / 33)
        if not unsampled_are_real:  # log-probabilities of the sampled alone, padded with that same number
            row[:sampled] -= np.logaddexp.reduce(row[:sampled])
    rollouts = Rollouts.from_arrays(logits, np.zeros(200, int), np.full(40, 5))
    assert [one.code for one in rollouts.slips.cautions()] == ([] if unsampled_are_real else ["padded_logits"])


def test_values_weigh_the_votes_and_pick_the_move():
    values = np.log([1, 1, 2, 4]) + 1000
    chances, ballot = vote(Scripted(Proposals(["←", "←", "↑", "↑↑↑"], values=values)))
    assert chances == pytest.approx(np.array([0.25, 3.25, 1.25, 0.25]) / 5)
    assert ballot.moves[FORWARD].path[-1].x == 0.75


def test_a_pixel_leads_to_just_short_of_what_it_shows():
    seen = replace(SEEN, depth=np.full((10, 20), 2.0))
    assert vote(Scripted([Pixel(19.5, 15)], field_of_view=60), seen)[1].moves[FORWARD].path == (Pose(1.7),)
    with pytest.raises(InputError, match="field_of_view"):
        vote(Scripted([Pixel(1, 1)]))


def test_a_dense_path_is_cut_at_its_reach_and_keeps_legs_that_a_robot_drives():
    path = vote(Scripted([[(0.03 * n, 0.0) for n in range(100)]], reach=1))[1].moves[FORWARD].path
    assert path[-1].x == pytest.approx(1) and np.diff([0, *(pose.x for pose in path)]).min() >= 0.2


def test_its_own_move_keeps_the_view_of_the_candidate_that_it_voted_for():
    door = Candidate("door", "2 m ahead", (Pose(2),), "a door", np.ones(3), SEEN.rgb)
    move = vote(Scripted([[(1.5, 0.2)]], action_space="waypoints"), Observation((door, STOP)))[1].moves[0]
    assert (move.id, move.path[-1][:2], move.caption) == ("proposal", (1.5, 0.2), "a door")
    assert move.picture is door.picture and move.features is door.features


def test_on_a_graph_only_its_edges_are_taken_and_none_that_lead_elsewhere():
    seen = Observation((Candidate("a", "a", (Pose(2, 0.5),)), Candidate("b", "b", (Pose(-2, 0),)), STOP))
    for proposal, winner in (("forward 1 m", 0), ("b", 1)):
        chances, ballot = vote(Scripted([proposal], action_space="graph"), seen)
        assert chances.argmax() == winner and not any(ballot.moves)
    assert "no way on offer" in vote(Scripted(["turn right 90 degrees"], action_space="graph"), seen)[1].spoiled


def doubts(*proposals, reach=10, instead=None):
    """Along an episode in which the policy's own moves are driven, but for the steps in `instead`."""
    policy = voted(Scripted(*([one] for one in proposals), reach=reach))
    state, seen, found = policy.reset("Go."), SEEN, []
    for step in range(len(proposals)):
        logits, state, ballot = policy.infer(state, seen)
        found.append(1 - np.exp(logits.max()))
        index = (instead or {}).get(step, logits.argmax())
        move = ballot.moves[index] or ballot[index]
        seen = replace(seen, odometry=compose(seen.odometry, (move.path or [Pose()])[-1]))
        seen = replace(seen, step=step + 1, previous=move, previous_index=index)
    return found


def test_one_proposal_is_doubted_as_it_departs_from_its_last_plan():
    plan = [(1.0, 0.0), (1.0, 2.0)]  # after its first metre it means to go left
    kept, bent, dropped = (doubts(plan, [then], reach=1)[1] for then in ((0.0, 2.0), (2.0, 0.0), (0.0, -2.0)))
    assert kept < 0.01 and bent == pytest.approx(0.75 / 2) and dropped > 0.7
    assert doubts(plan, "stop", reach=1)[1] > doubts(plan, "stop")[1] > 0.1


def test_one_proposal_is_doubted_as_it_gets_nowhere_or_was_overruled():
    spinning = doubts(*"←" * 12)
    assert spinning == sorted(spinning) and spinning[-1] > 0.3 and max(doubts(*"↑" * 12)) < 0.01
    assert doubts("←", "→")[1] > 0.5 and doubts("↑↑↑", [(-0.75, 0.0)])[1] > 0.5
    assert doubts("stop", "↑", instead={0: FORWARD})[1] > 0.25


def test_a_policys_own_doubt_takes_the_place_of_ours():
    for doubt in (0.2, 0.8):
        assert 1 - vote(Scripted(Proposals(["stop"], doubt=doubt)))[0][STOPS] == pytest.approx(0.75 * doubt)
    assert vote(Scripted(Proposals(["←"], doubt=1)))[0].argmax() == LEFT


def test_the_fingerprint_covers_the_samples_and_the_way_of_voting():
    changes = [{}, {"samples": 2}, {"reach": 1}, {"forward": 1}, {"turn_degrees": 30}, {"temperature": 2}]
    assert len({voted(Scripted(["↑"], **change)).fingerprint for change in changes}) == len(changes)
    assert voted(Scripted(["↑"], reach=1)).fingerprint == voted(Scripted(["↑"], reach=1.0)).fingerprint


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (Scripted([1, 1, 2], samples=1), "3 proposals.*samples=1"),
        (Scripted(Proposals([1], values=[math.nan])), "values must be 1 finite"),
        (Scripted(Proposals([1], doubt=2)), "from 0 to 1"),
        (Scripted([1], action_space=None), "action_space"),
    ],
)
def test_a_slip_in_the_policys_own_code_is_named(policy, cause):
    with pytest.raises(InputError, match=cause):
        vote(policy)


def test_a_served_policy_votes_as_it_does_here_and_keeps_its_fingerprint():
    answer = Proposals(["↑", np.array([2, 1]), [(1, 0.1)], Pixel(3, 3), [(math.inf, 0)]], None, np.arange(5), 0.1)
    policy = Scripted(answer, field_of_view=70)
    chances, ballot = vote(policy)
    for served in (policy, voted(policy)):
        with running(PolicyServer(served, port=0)) as server:
            remote = load_policy(server.url)
            there = vote(remote)
        assert there[0].tolist() == chances.tolist() and there[1].moves == ballot.moves
        assert remote.fingerprint == voted(policy).fingerprint
    policy.voting = Voting(5, reach=1)
    with running(PolicyServer(policy, port=server.server_port)), pytest.raises(InputError, match="way of voting"):
        vote(remote)
