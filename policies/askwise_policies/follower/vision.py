"""A small convolutional network that names what a picture shows, and the follower that sees through it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from askwise_policies.follower.model import Follower

SIZE = 48  # pixels a side
_SURE = 0.5  # the probability from which a label counts as a word
_BATCH = 128


def _block(before: int, after: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU())


class Vision(nn.Module):
    """A network that takes pictures, scaled to 0..1, and gives one logit for each label.

    Args:
        labels: The number of labels.
    """

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(_block(3, 32, 2), _block(32, 48, 2), _block(48, 64, 1), _block(64, 96, 2))
        self.wide = _block(96, 96, 1)
        self.name = nn.Sequential(nn.Linear(5 * 96, 192), nn.ReLU(), nn.Linear(192, labels))

    def forward(self, pictures: Tensor) -> Tensor:
        grid = self.layers(pictures - 0.5)
        grid = grid + self.wide(grid)
        # How low a thing reaches tells its distance, and the middle columns are where a waypoint leads.
        bands = grid.unflatten(2, (3, 2)).amax((3, 4)).flatten(1)
        return self.name(torch.cat([bands, grid[..., 2:4].amax((2, 3)), grid.mean((2, 3))], 1))


def _scaled(pictures: np.ndarray) -> Tensor:
    return torch.from_numpy(pictures).permute(0, 3, 1, 2) / 255


def train_vision(
    sample: Callable[[int], tuple[np.ndarray, np.ndarray]],
    updates: int,
    seed: int = 0,
    on_progress: Callable[[int, float], None] | None = None,
    start: Vision | None = None,
) -> Vision:
    """Train a `Vision` network, and return it.

    Args:
        sample: Given n, draws n uint8 pictures and their labels.
        updates: The number of gradient steps.
        seed: Seeds the weights and the changes of brightness.
        on_progress: Is called now and then with the number of the update and the recent loss.
        start: A network to train further, in place. By default a new one is made.
    """
    torch.manual_seed(seed)
    vision = (start or Vision(sample(1)[1].shape[1])).train()
    vision.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(vision.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=max(updates, 40), pct_start=0.1)
    losses = []
    for update in range(1, updates + 1):
        pictures, labels = sample(_BATCH)
        shown = _scaled(pictures) * torch.empty(_BATCH, 1, 1, 1).uniform_(0.85, 1.1)
        logits = vision(shown.flip(3) if update % 2 else shown)
        loss = functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(labels).float()) * labels.shape[1]
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if on_progress and update % max(1, updates // 10) == 0:
            on_progress(update, float(np.mean(losses[-100:])))
    return vision.eval()


@torch.no_grad()
def label_pictures(vision: Vision, pictures: np.ndarray) -> np.ndarray:
    """Return the probability that `vision` gives to each label, for each of the uint8 `pictures`."""
    return torch.cat([vision(batch).sigmoid() for batch in _scaled(pictures).split(_BATCH)]).numpy()


def caption(probabilities: np.ndarray, words: Sequence[str]) -> str:
    """Return a caption made of the `words` whose labels have `probabilities` above one half."""
    return " ".join(word for word, sure in zip(words, probabilities > _SURE, strict=True) if sure and word)


class SeeingFollower(nn.Module):
    """A follower that sees through a `Vision` network.

    The network's probabilities are the follower's features, and the labels that it is sure of are its captions.

    Args:
        vision: The network that labels pictures.
        follower: The follower that reads those labels.
        vocabulary: The follower's words.
        direction_words: For each label, its word in the caption of a direction, or "".
        stop_words: For each label, its word in the caption of STOP, or "". That caption is of all the views together.
    """

    direction_tokens: Tensor
    stop_tokens: Tensor

    def __init__(
        self,
        vision: Vision,
        follower: Follower,
        vocabulary: Sequence[str],
        direction_words: Sequence[str],
        stop_words: Sequence[str],
    ) -> None:
        super().__init__()
        self.vision, self.follower = vision, follower
        ids = {word: index for index, word in enumerate(vocabulary)}  # as in a caption, any other word is left out
        for name, words in (("direction_tokens", direction_words), ("stop_tokens", stop_words)):
            self.register_buffer(name, torch.tensor([ids.get(word, 0) for word in words]))

    def encode(self, instruction_tokens: Tensor) -> dict[str, Tensor]:
        return self.follower.encode(instruction_tokens)

    def forward(
        self,
        instruction_tokens: Tensor,
        context: Tensor,
        salience: Tensor,
        hidden: Tensor,
        attention: Tensor,
        trail: Tensor,
        odometry: Tensor,
        step: Tensor,
        previous_pose: Tensor,
        previous_images: Tensor,
        candidate_poses: Tensor,
        candidate_stop: Tensor,
        candidate_mask: Tensor,
        candidate_images: Tensor,
        view_angles: Tensor,
        view_mask: Tensor,
        view_images: Tensor,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        def see(pictures: Tensor) -> Tensor:
            return self.vision(pictures.flatten(0, 1)).sigmoid().unflatten(0, pictures.shape[:2])

        previous = self.vision(previous_images).sigmoid() * (step > 0)[:, None]
        candidates, views = see(candidate_images), see(view_images) * view_mask[..., None]
        candidate_tokens = torch.where(
            candidate_stop[..., None],
            self.stop_tokens * (views.amax(1, keepdim=True) > _SURE),
            self.direction_tokens * (candidates > _SURE),
        )
        return self.follower(
            instruction_tokens, context, salience, hidden, attention, trail, odometry, step,
            previous_pose, self.direction_tokens * (previous > _SURE),
            candidate_poses, candidate_stop, candidate_mask, candidate_tokens,
            view_angles, view_mask, self.direction_tokens * (views > _SURE),
            previous, candidates, views,
        )  # fmt: skip
