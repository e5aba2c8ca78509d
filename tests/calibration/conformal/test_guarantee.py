import pytest

from askwise import Conditions, Gate, InputError, calibrate
from samples import in_memory, random_episodes

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
THEN = {"max_steps": 15, "action_space": "graph", "policy": "sha256:a"}


def calibrated(driver, **options):
    conditions = THEN | {"driver": driver}
    return calibrate(in_memory([episode | {"conditions": conditions} for episode in random_episodes(30)]), **options)


@pytest.mark.parametrize(
    ("driver", "tau", "live", "kind", "phrase"),
    [
        ("policy", 1, {"driver": "policy"}, "episode_coverage", "policy alone"),
        ("policy", 1, {"driver": "policy", "max_steps": 10}, "episode_coverage", "every labelled step"),
        ("policy", 1, {"driver": "policy", "max_steps": 30}, "partial_coverage", "first 15 steps"),
        ("policy", 1, {"driver": "assisted"}, "partial_coverage", "overrules"),
        ("policy", 1, {"driver": "teacher"}, "none", "driven by"),
        ("policy", 1, {"driver": "policy", "action_space": "vln-ce"}, "none", "vln-ce"),
        (None, 1, {"driver": "assisted"}, "partial_coverage", "assumes"),
        ("teacher", 1, {"driver": "assisted"}, "assisted_success", "arrives"),
        ("teacher", 2, {"driver": "assisted"}, "partial_coverage", "only at tau 1"),
        ("teacher", 1, {"driver": "assisted", "max_steps": 5}, "partial_coverage", "step limit"),
        ("teacher", 1, {"driver": "policy"}, "none", "driven by"),
        ("assisted", 1, {"driver": "assisted"}, "none", "earlier threshold"),
    ],
)
def test_what_is_left(driver, tau, live, kind, phrase):
    left = Gate(calibrated(driver), tau).guarantee(Conditions(**THEN | live))
    assert left.kind == kind and phrase in left.statement


def test_the_baseline_claims_nothing():
    assert calibrated("policy", unit="step").guarantee.kind == "none"


def test_another_model_is_refused_unless_allowed():
    gate, other = Gate(calibrated("policy")), Conditions(policy="sha256:b")
    with pytest.raises(InputError, match="another model"):
        gate.guarantee(other)
    assert gate.guarantee(other, allow_other_policy=True).kind == "none"
