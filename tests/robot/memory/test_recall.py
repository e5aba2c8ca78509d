import math
import random
from itertools import pairwise

import numpy as np
import pytest

from askwise_policies import Pose
from askwise_robot.memory.building import Memory
from askwise_robot.memory.places import Spot
from askwise_robot.memory.words import WordIndex, first_place_of


def taught(*orders):
    """Order n ends at place n + 1, far from the others."""
    memory = Memory()
    for number, text in enumerate(orders):
        memory.learn(f"trip {number}", text, Spot(Pose(10.0 * number)), chosen=True)
    return memory


def sure_of(memory, text):
    recalled = memory.recall(text)
    return recalled.places[0].place if recalled.doubt < 0.1 and not recalled.went_wrong else None


def test_word_similarity_is_the_cosine_of_tf_idf():
    rng = random.Random(0)
    orders = [tuple(rng.choices("abcdefgh", k=rng.randint(1, 6))) for _ in range(40)]
    counted, index = np.array([rng.random() < 0.7 for _ in orders]), WordIndex()
    for order in orders:
        index.add(order)

    def terms(words):
        return {*words, *pairwise(words)}

    def vector(words):
        holders = {
            term: sum(c and term in terms(o) for o, c in zip(orders, counted, strict=True)) for term in terms(words)
        }
        weights = {term: math.log((1 + counted.sum()) / (1 + count)) + 1 for term, count in holders.items()}
        return {term: weight / math.hypot(*weights.values()) for term, weight in weights.items()}

    for query in (("a", "b", "z", "y"), ("z",), orders[0]):
        expected = [sum(w * vector(order).get(term, 0) for term, w in vector(query).items()) for order in orders]
        assert index.similarities(query, counted) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("go to the kitchen", "Head over to the KITCHEN, please!"),
        ("go to the kitchen", "I need you in the kitchen"),
        ("go to the kitchen", "carry this cup to the kitchen"),
        ("drive to Anna's desk", "Anna\u2019s desk"),
        ("Geh in die Küche", "Fahr bitte zur Ku\u0308che"),
        ("去厨房", "去厨房。"),
    ],
)
def test_one_lesson_serves_for_other_words(first, again):
    assert sure_of(taught(first), again) == 1


@pytest.mark.parametrize(
    ("first", "other"),
    [
        ("go to the kitchen", "go to the bedroom"),
        ("go to the kitchen", "go to the bedroom next to the kitchen"),
        ("go to the kitchen", "don't go to the kitchen"),
        ("go to the bathroom", "go to the upstairs bathroom"),
        ("go to Anna's desk", "go to Bob's desk"),
        ("go to room A", "go to room B"),
        ("go to the large meeting room on floor 2", "go to the large meeting room on floor 3"),
        (
            "Walk into the bedroom, turn left, and wait near the blue cabinet in the storeroom.",
            "Head into the bedroom. Turn left, then wait near the yellow chair in the bedroom.",
        ),
        ("Idź do kuchni", "Idź do sypialni"),
        ("去厨房", "去书房"),
        ("go two metres forward", "go two metres forward"),
        ("come", "come"),
    ],
)
def test_a_young_memory_is_not_sure_of_an_order_for_another_place(first, other):
    assert taught(first).recall(other).doubt == 1


def test_an_order_that_names_another_place_is_not_taken_for_one_with_the_same_long_wording():
    others = ("kitchen", "shoe rack", "dining table", "armchair", "bed", "desk", "front door", "sofa")
    memory = taught("Go to the coffee table, over on the living room side.", "Go to the television.", *others)
    assert sure_of(memory, "Go to the television, over on the living room side.") != 1
    assert sure_of(memory, "Hurry to the coffee table, over on the living room side.") == 1


@pytest.mark.parametrize("seed", range(20))
def test_a_household_that_uses_the_same_wordings_for_every_place_is_never_sent_to_another(seed):
    places = ["armchair", "coffee table", "dining table", "television", "kitchen", "big red sofa", "fridge"]
    wordings = [
        "Go to the {}.",
        "Carry this to the {}.",
        "Go to the {}, over on the living room side.",
        "Go to the {}, over on the kitchen side.",
        "Your next job is waiting at the {}.",
        "When the meeting has finished, carry the empty cups to the {} and wait there quietly.",
        "The {} needs cleaning before our guests arrive tonight.",
    ]
    rng, memory, known = random.Random(seed), Memory(), []
    orders = [(place, wording.format(place)) for place in places for wording in rng.sample(wordings, 4)]
    for trip, (place, text) in enumerate(rng.sample(orders, len(orders))):
        if place not in known:
            known.append(place)
        number = known.index(place) + 1
        assert sure_of(memory, text) in (None, number), text
        memory.learn(f"trip {trip}", text, Spot(Pose(10.0 * number)), chosen=True)
    assert [sure_of(memory, text) for _, text in orders] == [known.index(place) + 1 for place, _ in orders]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Wait by the big sofa, near the door", ("big", "sofa")),
        ("I need you to carry the cups to Bob\u2019s desk and wait", ("bob", "desk")),
        ("Go into\nthe hall on level 2", ("hall",)),
        ("The sofa needs cleaning", ()),
    ],
)
def test_the_first_place_of_an_order(text, words):
    assert first_place_of(text) == words


def test_an_order_that_has_ended_in_two_places_offers_both():
    recalled = taught("go to the bathroom", "go to the bathroom", "go to the hall").recall("the bathroom")
    assert {one.place for one in recalled.places} == {1, 2} and recalled.doubt == pytest.approx(0.5, abs=0.01)


def test_an_unasked_trip_teaches_only_once_it_is_confirmed_and_a_no_takes_that_back():
    memory = Memory()
    memory.learn("trip", "go to the hall", Spot(Pose()), chosen=False)
    assert not memory.recall("go to the hall").places and not memory.places()
    assert memory.verdict("trip", True) and sure_of(memory, "go to the hall") == 1
    memory.verdict("trip", False)
    assert memory.recall("go to the hall").went_wrong and not memory.places()
    assert not memory.verdict("another trip", True)


def test_a_no_after_recall_stops_the_mistake_and_the_next_answer_settles_it():
    memory = taught("go to my desk")
    memory.learn("recalled", "go to my desk", 1, chosen=False)
    memory.verdict("recalled", False)
    assert sure_of(memory, "go to my desk") is None
    memory.learn("guided", "go to my desk", Spot(Pose(8.0)), chosen=True)
    assert sure_of(memory, "go to my desk") == 2


def test_names_are_recalled_and_places_can_be_merged_moved_and_forgotten():
    memory = taught("go to the sofa", "go to the couch", "go to the hall")
    memory.name(1, "Snug")
    memory.name(2, "  TV   corner ")
    assert sure_of(memory, "go to the snug") == 1
    memory.merge(2, into=1)
    assert [sure_of(memory, text) for text in ("couch", "the tv corner", "snug")] == [1, 1, 1]
    memory.move(1, Pose(3.0, 4.0))
    memory.forget(3)
    (only,) = memory.places()
    assert (only.label, only.place.spot.position) == ("Snug", Pose(3.0, 4.0)) and not memory.recall("hall").places
    memory.learn("new", "go to the attic", Spot(Pose(20.0)), chosen=True)
    assert sure_of(memory, "attic") == 4, "an id is never used again"
