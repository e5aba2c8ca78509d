"""Writing rollouts from any evaluation loop."""

from __future__ import annotations

import math
from typing import AbstractSet, Any

from askwise_client.distribution import as_row
from askwise_client.episodes import check_episode, checked_conditions
from askwise_client.errors import InputError, warn
from askwise_client.files import PathLike
from askwise_client.partial import plain
from askwise_client.repeats import without_repeat
from askwise_client.rollout_file import FORMAT, VERSION, RolloutFile


class RolloutWriter:
    """Writes the steps of your own evaluation loop as a rollouts file. Use it in a `with` block.

    The steps of several episodes may be interleaved. Each episode goes to `<path>.partial` when you `end` it, and that
    file becomes `path` when the block ends without an error. After a crash or a kill, the old `path` is untouched, and
    the partial file holds the ended episodes. The file of an earlier run is either resumed, or renamed and kept.

    Args:
        path: The file to write: .jsonl or .jsonl.gz.
        driver: Who chose the executed actions: "policy", "teacher" or "assisted".
        tau: In assisted episodes, the largest set at which the robot acted without asking.
        max_steps: The step limit.
        action_space: The kind of action, such as "graph".
        policy: A name for the model, which must change with its weights.
        ask_rule: In assisted episodes, the rule that decided when to ask, from `Gate.conditions`.
        operator_error: The share of a simulated operator's answers that are wrong.
        conditions: Any other conditions, as an `askwise.Conditions` or a dictionary of its keys.
        resume: Go on from an earlier run, which must have the same `policy` and conditions. Your loop then skips the
            episodes in `ended`.
        mask_value: A finite logit that stands for a masked action.

    Example:
        >>> with RolloutWriter("rollouts.jsonl", policy="checkpoint-40000", driver="policy") as writer:
        ...     writer.step("episode-1", logits=[2.1, 0.3, -1.0], teacher=0, scene="lab", route="route-1")
        ...     writer.step("episode-1", probs=[0.2, 0.8], teacher=1)
        >>> list(writer.ended)
        ['episode-1']
    """

    def __init__(
        self,
        path: PathLike,
        *,
        driver: str | None = None,
        tau: int | None = None,
        max_steps: int | None = None,
        action_space: str | None = None,
        policy: str | None = None,
        ask_rule: dict[str, Any] | None = None,
        operator_error: float | None = None,
        conditions: Any = None,
        resume: bool = False,
        mask_value: float | None = None,
    ) -> None:
        known = checked_conditions(
            conditions,
            driver=driver,
            tau=tau,
            max_steps=max_steps,
            action_space=action_space,
            policy=policy,
            ask_rule=ask_rule,
            operator_error=operator_error,
            mask_value=mask_value,
        )
        self._header = {"format": FORMAT, "version": VERSION, "conditions": known}
        self._open: dict[str, dict[str, Any]] = {}
        self._begun: dict[str, list[int]] = {}  # at each step of an open episode, how many had begun
        self._file = RolloutFile(path, known if resume else None, keep_finished=True)

    @property
    def ended(self) -> AbstractSet[str]:
        """The names of the episodes that have been written, including those of a resumed run."""
        return self._file.ended.keys()

    def step(
        self,
        episode: object,
        logits: Any = None,
        teacher: Any = None,
        *,
        probs: Any = None,
        scene: object = None,
        route: object = None,
        **notes: Any,
    ) -> None:
        """Add an episode's next step. Numbers may come as lists, arrays or tensors.

        Args:
            episode: The episode's name.
            logits: One number for each action. -inf or None masks an action.
            teacher: The right action's index, or a list of several. None is no label, and an empty list says that no
                action is right.
            probs: The actions' probabilities, in place of `logits`.
            scene: The name of the building. It is read at an episode's first step.
            route: A name that is shared by the episodes that follow the same path. It is read at the first step too.
            **notes: Anything else to save with the step.
        """
        name = str(plain(episode))
        self._file.check_new(name)
        if logits is None and probs is None:
            raise InputError(f"episode {name}: give the step its logits or its probs.")
        if logits is not None and probs is not None:
            notes["probs"] = plain(probs)  # readers take the logits
        key, given = ("probs", probs) if logits is None else ("logits", logits)
        values = [None if value == -math.inf else value for value in as_row(given, key).tolist()]
        record = self._open.setdefault(
            name, {"episode": name, "scene": plain(scene), "route": plain(route), "steps": []}
        )
        record["steps"].append({key: values, "teacher": plain(teacher), **notes})
        self._begun.setdefault(name, []).append(len(self._open) + len(self.ended))

    def end(self, episode: object, **notes: Any) -> None:
        """Check and write this `episode` now, with any `notes`. Episodes that are still open end with the block."""
        name = str(plain(episode))
        if name not in self._open:
            raise InputError(f"episode {name} has no steps, or has already ended.")
        record = {**self._header, **notes, **self._open.pop(name)}
        steps, conditions = record["steps"], record["conditions"]
        guided = conditions.get("motion") == "robot" and conditions.get("answers") == "place"
        limit = math.inf if guided else conditions.get("max_steps", math.inf)  # a robot's guided legs do not count
        record["steps"] = without_repeat(steps, self._begun.pop(name))
        if len(record["steps"]) < len(steps):
            warn(f"episode {name} was run twice, as by a loader that wraps round. It is kept once.", "repeated_episode")
        elif len(steps) > limit:
            warn(
                f"episode {name} has {len(steps)} steps, and max_steps is {limit}. If the loader repeats episodes, "
                "end each after its batch, and skip those in the writer's `ended`.",
                "repeated_episode",
            )
        check_episode(record, f"{self._file.path}, episode {name}")
        self._file.add(record)

    def end_all(self) -> None:
        """End every open episode, as after a batch. If one is faulty, the others are written before it is refused."""
        faults = []
        for name in list(self._open):
            try:
                self.end(name)
            except InputError as error:
                faults.append(error)
        if faults:
            raise faults[0]

    def __enter__(self) -> RolloutWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            return self._file.close(whole=False)
        with self._file:
            self.end_all()
