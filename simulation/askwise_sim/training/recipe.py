"""Render houses once, teach the vision network to name what it sees, then freeze it and teach the follower."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from askwise.io.files import PathLike
from askwise_policies.export import export_bundle
from askwise_policies.follower.checkpoint import Checkpoint
from askwise_policies.follower.vision import SIZE, SeeingFollower, Vision, label_pictures, train_vision
from askwise_robot.perception.panorama import picture_at
from askwise_sim.training.imitation import train_follower
from askwise_sim.training.labels import DIRECTION_WORDS, STOP_WORDS, label_directions
from askwise_sim.training.survey import Survey, survey_house
from askwise_sim.training.surveyed_world import SurveyedWorld
from askwise_sim.worlds.habitat.episodes import HabitatEpisode, house_episodes
from askwise_sim.worlds.habitat.process import HabitatProcess
from askwise_sim.worlds.habitat.scenes import HouseScenes
from askwise_sim.worlds.habitat.world import RIGS
from askwise_sim.worlds.houses.generate import generate_house
from askwise_sim.worlds.houses.house import House
from askwise_sim.worlds.houses.models import FurnitureModels

_ROUTES = 80  # a house, at most
_HEADINGS = np.arange(48) * math.tau / 48  # in which the vision network is shown each place
_Surveyed = tuple[House, list[HabitatEpisode], Survey]
_Say = Callable[[str], None]


def train_seeing_follower(
    python: PathLike,
    bundle: PathLike,
    cache: Path,
    houses: int,
    updates: int,
    epochs: int,
    seed: int,
    say: _Say,
    models: FurnitureModels | None = None,
) -> float:
    """Train and write a bundle that navigates from pixels. Returns its success on held-out training routes."""
    surveyed = list(_surveys(python, cache, houses, say, models))
    vision = teach_vision([(house, s.places, s.panoramas) for house, _, s in surveyed], updates, seed, say)
    checkpoint, success = _teach_follower(surveyed, vision, epochs, seed, say)
    _export(vision, checkpoint, bundle)
    return success


def _surveys(
    python: PathLike, cache: Path, houses: int, say: _Say, models: FurnitureModels | None
) -> Iterator[_Surveyed]:
    sim = HabitatProcess(python, RIGS["waypoints"])
    for index in range(houses):
        made = generate_house("train", index, _ROUTES, or_fewer=True)
        episodes, scenes = house_episodes(made), HouseScenes([made.house], models)
        file = cache / f"{made.house.name} {scenes.look}.npz"
        if (survey := Survey.load(file)) is None:
            sim.load(scenes(episodes[0].scene_file))
            survey = survey_house(sim, made.house, episodes)
            survey.save(file)
        if (index + 1) % 50 == 0:
            say(f"views: {index + 1} of {houses} houses")
        yield made.house, episodes, survey
    sim.close()


def teach_vision(
    seen: Sequence[tuple[House, np.ndarray, np.ndarray]],
    updates: int,
    seed: int,
    say: _Say,
    start: Vision | None = None,
) -> Vision:
    """Train the vision network to name what it sees. `seen` has each house with some places and their panoramas."""
    panoramas = [panorama for *_, some in seen for panorama in some]
    labels = np.concatenate([label_directions(house, places.tolist(), _HEADINGS) for house, places, _ in seen])
    rng = np.random.default_rng(seed)

    def sample(count: int) -> tuple[np.ndarray, np.ndarray]:
        places, ways = rng.integers(len(panoramas), size=count), rng.integers(len(_HEADINGS), size=count)
        pictures = [picture_at(panoramas[place], _HEADINGS[way]) for place, way in zip(places, ways, strict=True)]
        return np.array(pictures), labels[places, ways]

    return train_vision(
        sample, updates, seed, lambda done, loss: say(f"vision: update {done} of {updates}, loss {loss:.2f}"), start
    )


def _teach_follower(
    surveyed: list[_Surveyed], vision: Vision, epochs: int, seed: int, say: _Say
) -> tuple[Checkpoint, float]:
    world, successes = SurveyedWorld(), []
    for _, episodes, survey in surveyed:
        world.add(survey, episodes, partial(label_pictures, vision))

    def report(epoch: int, loss: float, success: float) -> None:
        successes.append(success)
        say(f"follower: epoch {epoch} of {epochs}, loss {loss:.2f}, held-out success {success:.3f}")

    return train_follower(world, epochs, seed, report), max(successes)


def _export(vision: Vision, checkpoint: Checkpoint, bundle: PathLike) -> None:
    settings, length = checkpoint.settings, checkpoint.settings.tokenizer.instruction_length
    export_bundle(
        SeeingFollower(vision, checkpoint.model, settings.vocabulary, DIRECTION_WORDS, STOP_WORDS),
        bundle,
        vocabulary=settings.vocabulary,
        instruction_length=length,
        state=checkpoint.model.state_shapes(length),
        images={"height": SIZE, "width": SIZE},
        action_space=settings.action_space,
        training_scenes=settings.training_scenes,
    )
