"""A household's errands between a few places, in model-written orders."""

import random
from itertools import combinations
from statistics import mean

from askwise import InputError
from benchmarks.gazebo.house import Errand, House

PLACES = 6
APART = 8.0  # metres by route, on average, at least
_WORDINGS = (
    "Go to the {place}.",
    "Head over to the {place}, please.",
    "Could you wait by the {place}?",
    "Carry this to the {place}.",
    "I need you at the {place}.",
    "Go to the {place}, over on the {room} side.",
    "Park next to the {place}.",
    "Come and meet me at the {place}.",
    "Your next job is waiting at the {place}.",
)


def chosen_places(house: House) -> tuple[tuple[str, ...], float]:
    """Of the sets of places that are far enough apart, the one nearest to that limit, and its mean in metres."""
    names = sorted(house.places)
    metres = {(one, other): house.metres(house.places[one].point, other) for one, other in combinations(names, 2)}
    means = [(mean(metres[pair] for pair in combinations(some, 2)), some) for some in combinations(names, PLACES)]
    apart, places = min((one for one in means if APART <= one[0] < float("inf")), default=(0.0, ()))
    if not places:
        raise InputError(f"places.json has no {PLACES} places that lie {APART:g} m apart on average by route.")
    return places, apart


def household_errands(house: House, count: int, seed: int) -> list[Errand]:
    """Each starts where the last was to end. No place gets the same words twice until it has had every wording."""
    rng, (places, _) = random.Random(seed), chosen_places(house)
    wordings = {place: rng.sample(_WORDINGS, len(_WORDINGS)) for place in places}
    visits, start, errands = dict.fromkeys(places, 0), rng.choice(places), []
    for _ in range(count):
        goal = min((one for one in places if one != start), key=lambda one: (visits[one], rng.random()))
        wording = wordings[goal][visits[goal] % len(_WORDINGS)]
        errands.append(Errand(start, goal, wording.format(place=goal, room=house.places[goal].room or "house")))
        visits[goal] += 1
        start = goal
    return errands
