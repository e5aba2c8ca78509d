import numpy as np
import pytest
from askwise_msgs import msg
from rclpy.serialization import deserialize_message, serialize_message

from askwise_nodes.plumbing.conversions import observation_from_message, observation_message
from askwise_policies import Pose
from askwise_policies.bundles.manifest import Manifest
from askwise_policies.bundles.probes import probe_episodes
from askwise_robot.trip.codes import Outcome


def test_an_observation_survives_the_wire():
    manifest = Manifest(entry_point="any", images={"height": 4, "width": 6}, feature_size=3)
    sent = probe_episodes(manifest)[1][0]
    wire = serialize_message(observation_message(sent, msg.ObservationRequest(step=1)))
    got = observation_from_message(deserialize_message(wire, msg.Observation), Pose())
    assert got.odometry == pytest.approx(sent.odometry) and got.candidates[-1].stop
    assert got.candidates[0].path[0] == pytest.approx(sent.candidates[0].path[0])
    for read in (lambda o: o.rgb, lambda o: o.depth, lambda o: o.candidates[1].picture, lambda o: o.views[2].features):
        assert np.array_equal(read(got), read(sent))


def test_outcome_codes_are_the_state_machines():
    assert all(getattr(msg.Outcome, outcome.name) == outcome.value for outcome in Outcome)
