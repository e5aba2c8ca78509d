"""Train the reference follower briefly, run every epoch's checkpoint on the same episodes, and rank them."""

import argparse
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from askwise_cli.main import main as askwise
from askwise_policies.bundles.inputs import STEP_SOURCES, InputEncoder
from askwise_policies.bundles.tokenizer import Tokenizer
from askwise_policies.follower.checkpoint import Checkpoint
from askwise_policies.follower.model import Follower
from askwise_policies.observation import Observation
from askwise_policies.policy import Inference, Policy
from askwise_sim import Driving, WorldSpec, record_runs, run_episodes
from askwise_sim.training.imitation import train_follower


class TorchFollower(Policy):
    """Runs a checkpoint as it is, since exporting one takes far longer than these few episodes."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        settings, self._model = checkpoint.settings, checkpoint.model
        self._inputs = InputEncoder(Tokenizer(settings.vocabulary, settings.tokenizer), None, settings.feature_size)
        wanted = [name for name in inspect.signature(Follower.forward).parameters if name in STEP_SOURCES]
        self._sources = [name for name in wanted if not self._inputs.missing_setting(name)]

    def reset(self, instruction: str) -> Any:
        return self.reset_batch([instruction])[0]

    def infer(self, state: Any, observation: Observation) -> Inference:
        return self.infer_batch([state], [observation])[0]

    @torch.no_grad()
    def reset_batch(self, instructions: Sequence[str]) -> list[Any]:
        tokens = torch.from_numpy(self._inputs.instructions(instructions)["instruction_tokens"])
        carried = {"instruction_tokens": tokens, **self._model.encode(tokens)}
        for name, shape in self._model.state_shapes(tokens.shape[1]).items():
            carried[name] = torch.zeros(len(tokens), *shape)
        return [{name: value[row] for name, value in carried.items()} for row in range(len(tokens))]

    @torch.no_grad()
    def infer_batch(self, states: Sequence[Any], observations: Sequence[Observation]) -> list[Inference]:
        carried = {name: torch.stack([state[name] for state in states]) for name in states[0]}
        seen = self._inputs.observations(observations, self._sources)
        logits, following = self._model(**carried, **{name: torch.from_numpy(value) for name, value in seen.items()})
        return [
            Inference(
                logits[row, : len(observation.candidates)].numpy(),
                state | {name: value[row] for name, value in following.items()},
            )
            for row, (state, observation) in enumerate(zip(states, observations, strict=True))
        ]


def record_checkpoints(folder: Path, houses: int, epochs: int, test_houses: int) -> list[Path]:
    world, paths = WorldSpec(houses=test_houses, routes=2).open(), []

    def record(epoch: int, checkpoint: Checkpoint) -> None:
        policy = TorchFollower(checkpoint)
        paths.append(folder / f"epoch-{epoch:02}.jsonl.gz")
        means = record_runs(run_episodes(world, policy), Driving().conditions(world, policy), paths[-1])
        print(f"epoch {epoch}: success {means['success_rate']:.3f}, nDTW {means['ndtw']:.3f}", flush=True)

    train_follower(WorldSpec(houses=houses, split="train").open(), epochs, on_checkpoint=record)
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/checkpoints"))
    parser.add_argument("--houses", type=int, default=200, help="to train on")
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--test-houses", type=int, default=75)
    given = parser.parse_args()
    torch.set_num_threads(1)
    paths = record_checkpoints(given.folder, given.houses, given.epochs, given.test_houses)
    askwise(["rank", *map(str, paths), "--simulate-votes", "spl", "--report", str(given.folder / "ranking.html")])


if __name__ == "__main__":
    main()
