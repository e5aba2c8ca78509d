"""Imitation of a world's teacher, on the teacher's paths and on the follower's own."""

import copy
import inspect
import random
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from askwise.errors import InputError
from askwise_policies.bundles.inputs import STEP_SOURCES, InputEncoder
from askwise_policies.bundles.manifest import TokenizerSpec
from askwise_policies.bundles.tokenizer import Tokenizer, build_vocabulary, split_words
from askwise_policies.follower.checkpoint import Checkpoint, Settings
from askwise_policies.follower.model import Follower
from askwise_sim.world import Episode, World

_BATCH = 64
_RATE = 2e-3
_HELD_OUT = 0.04  # share of the routes, kept to pick the checkpoint
_WORD_DROPOUT = 0.08
_MIRRORED_WORDS = (("left", "right"), ("leftmost", "rightmost"), ("clockwise", "counterclockwise"))
_MIRRORED_AXES = {
    "odometry": (1, -1, 1, -1),
    "previous_pose": (1, -1, 1, -1),
    "candidate_poses": (1, -1, 1, -1),
    "view_angles": (-1, 1),
}


class _Practice:
    """Runs batches of episodes through a torch follower."""

    def __init__(self, world: World, checkpoint: Checkpoint, rng: random.Random) -> None:
        self.world, self.rng = world, rng
        settings = checkpoint.settings
        self.encoder = InputEncoder(Tokenizer(settings.vocabulary, settings.tokenizer), None, settings.feature_size)
        wanted = [name for name in inspect.signature(Follower.forward).parameters if name in STEP_SOURCES]
        self.sources = [name for name in wanted if not self.encoder.missing_setting(name)]
        ids = {word: index for index, word in enumerate(settings.vocabulary)}
        self.mirrored_ids = torch.arange(len(ids))
        for one, other in _MIRRORED_WORDS:
            if one in ids and other in ids:
                self.mirrored_ids[ids[one]], self.mirrored_ids[ids[other]] = ids[other], ids[one]

    def run(self, model: Follower, episodes: Sequence[Episode], explore: float = 0.0) -> tuple[Tensor, float]:
        """The summed loss and the number of successes.

        In training, a share `explore` of the episodes sample the follower's own actions, the rest follow the
        teacher, and half are seen in a mirror. In evaluation all take the argmax.
        """
        trips = [self.world.start(episode) for episode in episodes]
        tokens = torch.from_numpy(self.encoder.instructions([e.instruction for e in episodes])["instruction_tokens"])
        tokens = tokens[:, : int((tokens != 0).sum(1).max())]
        mirrored = (torch.rand(len(trips)) < 0.5) & model.training
        if model.training:
            tokens = torch.where(mirrored[:, None], self.mirrored_ids[tokens], tokens)
            tokens = tokens.masked_fill((torch.rand(tokens.shape) < _WORD_DROPOUT) & (tokens != 0), 1)
        carried = {"instruction_tokens": tokens, **model.encode(tokens)}
        for name, shape in model.state_shapes(tokens.shape[1]).items():
            carried[name] = torch.zeros(len(trips), *shape)
        exploring = torch.rand(len(trips)) < explore
        loss, moving = torch.zeros(()), trips
        for _ in range(self.world.max_steps):
            seen = [trip.observe() for trip in moving]
            inputs = {k: torch.from_numpy(v) for k, v in self.encoder.observations(seen, self.sources).items()}
            for name, signs in _MIRRORED_AXES.items():
                inputs[name][mirrored] *= torch.tensor(signs)
            logits, state = model(**carried, **inputs)
            right = np.zeros(logits.shape, dtype=bool)
            for row, (trip, observation) in enumerate(zip(moving, seen, strict=True)):
                right[row, trip.teacher(observation.candidates)] = True
            log_p = logits.log_softmax(-1)
            right_log_p = log_p.masked_fill(~torch.from_numpy(right), -1e4)
            loss = loss - right_log_p.logsumexp(-1).sum()
            if model.training:
                sampled = torch.multinomial(log_p.detach().exp(), 1)[:, 0]
                actions = torch.where(exploring, sampled, right_log_p.argmax(-1)).tolist()
            else:
                actions = logits.argmax(-1).tolist()
            going = [row for row, action in enumerate(actions) if not seen[row].candidates[action].stop]
            if not going:
                break
            for row in going:
                moving[row].execute(seen[row].candidates[actions[row]], actions[row])
            carried.update(state)
            if len(going) < len(moving):
                rows = torch.tensor(going)
                carried = {name: value.index_select(0, rows) for name, value in carried.items()}
                moving, mirrored, exploring = [moving[row] for row in going], mirrored[rows], exploring[rows]
        return loss, 0.0 if model.training else sum(trip.metrics()["success"] for trip in trips)

    def batches(self, episodes: Sequence[Episode]) -> list[list[Episode]]:
        """Shuffled batches of roughly equal instruction length, which halves the padding."""
        order = sorted(episodes, key=lambda episode: len(episode.instruction) * self.rng.uniform(0.7, 1.3))
        batches = [order[start : start + _BATCH] for start in range(0, len(order), _BATCH)]
        self.rng.shuffle(batches)
        return batches

    @torch.no_grad()
    def success_rate(self, model: Follower, episodes: Sequence[Episode]) -> float:
        return sum(self.run(model, batch)[1] for batch in self.batches(episodes)) / len(episodes)


def _untrained(world: World, episodes: Sequence[Episode], scenes: set[str]) -> Checkpoint:
    starts = [world.start(episode).observe() for episode in episodes[:: max(1, len(episodes) // 2000)]]
    if not starts[0].views:
        raise InputError("the follower learns from what it sees. Give the world captions or feature vectors.")
    features = starts[0].views[0].features
    spoken = build_vocabulary(
        (episode.instruction for episode in episodes), min_count=min(5, 1 + len(episodes) // 1000)
    )
    seen = build_vocabulary((view.caption for start in starts for view in start.views), min_count=20)
    lengths = [len(split_words(episode.instruction)) for episode in episodes]
    return Checkpoint.untrained(
        Settings(
            vocabulary=tuple(dict.fromkeys(spoken + seen)),
            tokenizer=TokenizerSpec(instruction_length=min(80, max(lengths) + 8), caption_length=20),
            feature_size=None if features is None else len(features),
            action_space=world.action_space,
            training_scenes=tuple(sorted(scenes)),
        )
    )


def train_follower(
    world: World,
    epochs: int,
    seed: int = 0,
    on_epoch: Callable[[int, float, float], None] | None = None,
    on_checkpoint: Callable[[int, Checkpoint], None] | None = None,
) -> Checkpoint:
    """Train on `world` and return the epoch that succeeded most on routes held out of that same world.

    `on_epoch` hears the epoch from 1, the loss per episode and the held-out success rate.
    `on_checkpoint` is given each epoch's number and a copy of the follower as it then stands.
    """
    rng = random.Random(seed)
    torch.manual_seed(seed)
    routes = sorted({episode.route for episode in world.episodes})
    if len(routes) < 2 or epochs < 1:
        raise InputError("training needs at least one epoch and two routes, one of them to pick the checkpoint.")
    held_routes = set(rng.sample(routes, max(1, round(_HELD_OUT * len(routes)))))
    held_out = [episode for episode in world.episodes if episode.route in held_routes]
    episodes = [episode for episode in world.episodes if episode.route not in held_routes]

    best = _untrained(world, episodes, {episode.scene for episode in world.episodes})
    practice = _Practice(world, best, rng)
    model, average = copy.deepcopy(best.model).train(), copy.deepcopy(best.model).eval()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    updates = epochs * len(practice.batches(episodes))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _RATE, total_steps=max(updates, 40), pct_start=0.05, final_div_factor=2, cycle_momentum=False
    )
    blend = get_ema_multi_avg_fn(1 - min(0.5, 20 / updates))
    best_success = -1.0
    for epoch in range(1, epochs + 1):
        total = 0.0
        for number, batch in enumerate(practice.batches(episodes)):
            # Whole batches explore, since one wandering episode keeps its batch running.
            loss, _ = practice.run(model, batch, explore=float(epoch > epochs // 6 and number % 2))
            optimiser.zero_grad()
            (loss / len(batch)).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 3.0)
            optimiser.step()
            schedule.step()
            blend(list(average.parameters()), list(model.parameters()), None)
            total += loss.item()
        success = practice.success_rate(average, held_out)
        if success >= best_success:
            best_success = success
            best.model.load_state_dict(average.state_dict())
        if on_epoch:
            on_epoch(epoch, total / len(episodes), success)
        if on_checkpoint:
            on_checkpoint(epoch, Checkpoint(best.settings, copy.deepcopy(average)))
    return best
