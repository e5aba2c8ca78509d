"""An episode in a generated house as a GIF: the camera, the map, the set and the asks."""

import math
import textwrap
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from askwise.io.files import PathLike, atomic_write
from askwise.io.report import BLUE, GREEN, GREY, ORANGE
from askwise_policies import Observation
from askwise_policies.geometry import Pose, compose, wrap_angle
from askwise_sim.rollout import Run, RunStep
from askwise_sim.worlds.habitat.episodes import HabitatEpisode
from askwise_sim.worlds.habitat.world import HabitatWorld
from askwise_sim.worlds.houses.drawing import draw_plan
from askwise_sim.worlds.houses.house import House

_SLOTS = 9  # candidates, at most
_ASKING, _ACTING, _MOVING = 2200, 1000, 140  # milliseconds a frame
_METRES, _RADIANS = 0.7, 0.7  # between frames of a motion


def write_film(world: HabitatWorld, house: House, run: Run, path: PathLike) -> None:
    """Replay a finished episode of this `world`, and write it as a GIF."""
    episode = run.episode
    assert isinstance(episode, HabitatEpisode)
    trip, frames, durations = world.start(episode), [], []
    trail, asks = [trip.pose], list[Pose]()
    for step in run.steps:
        seen, here = trip.observe(), trip.pose
        asks += [here] * step.asked
        poses = [here]
        if step.action is not None and not (chosen := seen.candidates[step.action]).stop:
            poses += _between([here, *(compose(here, pose) for pose in chosen.path)])
            trip.execute(chosen, step.action)
        for number, pose in enumerate(poses):
            trail.append(pose)
            camera = world.enter(episode).look(pose[:3], pose.yaw)[0].rgb
            frames.append(_frame(episode, house, camera, trail, asks, here, seen, step))
            durations.append(_MOVING if number else _ASKING if step.asked else _ACTING)
    durations[-1] += _ASKING
    write_gif(frames, durations, path)


def write_gif(frames: list[np.ndarray], durations: list[int], path: PathLike) -> None:
    """Write RGB frames as a looping GIF. `durations` are in milliseconds."""
    sheet = Image.fromarray(np.concatenate(frames[:: max(1, len(frames) // 8)]))
    palette = sheet.quantize(160, Image.Quantize.FASTOCTREE)  # one for all frames, so that still parts compress
    first, *rest = (Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    with atomic_write(path) as stream:
        first.save(stream, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _between(corners: list[Pose]) -> Iterator[Pose]:
    for start, end in pairwise(corners):
        turn = wrap_angle(end.yaw - start.yaw)
        for share in np.linspace(0, 1, 1 + round(abs(turn) / _RADIANS))[1:]:
            yield start._replace(yaw=start.yaw + share * turn)
        for share in np.linspace(0, 1, 1 + math.ceil(math.dist(start[:2], end[:2]) / _METRES))[1:]:
            yield end._replace(x=start.x + share * (end.x - start.x), y=start.y + share * (end.y - start.y))


def _frame(
    episode: HabitatEpisode,
    house: House,
    camera: np.ndarray,
    trail: list[Pose],
    asks: list[Pose],
    origin: Pose,
    seen: Observation,
    step: RunStep,
) -> np.ndarray:
    figure, marked = Figure((8, 5), dpi=96), ORANGE if step.asked else BLUE
    title = textwrap.fill(f'"{episode.instruction}"', 105)
    figure.text(0.5, 0.975, title, ha="center", va="top", fontsize=9.5, parse_math=False)
    view, plan = figure.add_axes((0.01, 0.3, 0.37, 0.57)), figure.add_axes((0.39, 0.28, 0.61, 0.61))
    view.imshow(camera, interpolation="bilinear")
    view.set_axis_off()
    draw_plan(plan, house)
    plan.plot(*episode.goal[:2], "*", color=GREEN, ms=16)
    plan.plot([pose.x for pose in trail], [pose.y for pose in trail], color="#222222", lw=1.5)
    plan.plot([pose.x for pose in asks], [pose.y for pose in asks], "o", color=ORANGE, mfc="none", mew=2, ms=13)
    plan.plot(*trail[-1][:2], marker=(3, 0, math.degrees(trail[-1].yaw) - 90), color="#222222", ms=10)
    for index, candidate in enumerate(seen.candidates[-_SLOTS:], max(0, len(seen.candidates) - _SLOTS)):
        inside = index in step.decision.actions
        way = np.array([origin, *(compose(origin, pose) for pose in candidate.path)])
        plan.plot(way[:, 0], way[:, 1], ".-", color=marked if inside else GREY, lw=2 if inside else 0.7, ms=4)
        left = 0.5 + (index - len(seen.candidates) / 2) / _SLOTS
        slot = figure.add_axes((left + 0.005, 0.05, 1 / _SLOTS - 0.01, 0.165), xticks=[], yticks=[])
        if candidate.picture is None:
            slot.text(0.5, 0.5, "stop", ha="center", va="center")
        else:
            slot.imshow(candidate.picture, alpha=1.0 if inside else 0.45)
        slot.spines[:].set(color=marked if inside else GREY, linewidth=3 if inside else 0.5)
        taken = "  \N{CHECK MARK}" if index == step.action else ""
        slot.set_xlabel(f"{step.decision.probabilities[index]:.0%}{taken}", fontsize=9, labelpad=3)
    verdict = f"the set holds {len(step.decision.actions)}, so it {'ASKS' if step.asked else 'acts'}"
    figure.text(0.5, 0.24, f"Step {seen.step + 1}: {verdict}", ha="center", color=marked, weight="bold", fontsize=11)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
