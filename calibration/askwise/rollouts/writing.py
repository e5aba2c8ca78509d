"""Writing rollouts from any evaluation loop."""

import math
from collections.abc import Set
from contextlib import AbstractContextManager
from typing import Any

from askwise.conditions import Conditions, Driver
from askwise.distribution import as_row
from askwise.errors import InputError, warn
from askwise.io.files import PathLike, validate
from askwise.rollouts.records import FORMAT, VERSION, from_records
from askwise.rollouts.repeats import without_repeat
from askwise.rollouts.unfinished import RolloutFile, plain


class RolloutWriter(AbstractContextManager["RolloutWriter"]):
    """Collects steps, in any interleaving of episodes, and writes JSON Lines. Use it in a `with` block.

    Each episode goes to `<path>.partial` when you `end` it, and that becomes `path` when the block ends well. After a
    crash or a kill, the old `path` is untouched and the partial file holds the ended episodes. With `resume`, the
    writer goes on from there, and your loop skips the episodes in `ended`. Without it, that file is renamed and kept.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        driver: Driver | None = None,
        tau: int | None = None,
        max_steps: int | None = None,
        action_space: str | None = None,
        policy: str | None = None,
        ask_rule: dict[str, Any] | None = None,
        operator_error: float | None = None,
        conditions: Conditions | None = None,
        resume: bool = False,
        mask_value: float | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name in Conditions.model_fields}
        known = ((conditions or Conditions()) | validate(Conditions, given, "RolloutWriter")).known()
        self._header = {"format": FORMAT, "version": VERSION, "conditions": known}
        self._open: dict[str, dict[str, Any]] = {}
        self._begun: dict[str, list[int]] = {}  # at each step of an open episode, how many had begun
        self._file = RolloutFile(path, known if resume else None)

    @property
    def ended(self) -> Set[str]:
        """The names of the episodes that are written."""
        return self._file.ended.keys()

    def step(
        self,
        episode: object,
        logits: Any,
        teacher: Any = None,
        *,
        scene: object = None,
        route: object = None,
        **notes: Any,
    ) -> None:
        """Add an episode's next step. Lists, arrays and tensors all do; `notes` are saved with the step."""
        name = str(plain(episode))
        self._file.check_new(name)
        values = [None if value == -math.inf else value for value in as_row(logits).tolist()]
        record = self._open.setdefault(
            name, {"episode": name, "scene": plain(scene), "route": plain(route), "steps": []}
        )
        record["steps"].append({"logits": values, "teacher": plain(teacher), **notes})
        self._begun.setdefault(name, []).append(len(self._open) + len(self.ended))

    def end(self, episode: object, **notes: Any) -> None:
        """Check and write an episode now, with `notes`. Those still open are ended with the block."""
        name = str(plain(episode))
        if name not in self._open:
            raise InputError(f"episode {name} has no steps, or has already ended.")
        record = {**self._header, **notes, **self._open.pop(name)}
        steps, limit = record["steps"], record["conditions"].get("max_steps", math.inf)
        record["steps"] = without_repeat(steps, self._begun.pop(name))
        if len(record["steps"]) < len(steps):
            warn(f"episode {name} was run twice, as by a loader that wraps round. It is kept once.", "repeated_episode")
        elif len(steps) > limit:
            warn(
                f"episode {name} has {len(steps)} steps, and max_steps is {limit}. If the loader repeats episodes, "
                "end each after its batch, and skip those in the writer's `ended`.",
                "repeated_episode",
            )
        from_records([(f"episode {name}", record)], self._file.path)
        self._file.add(record)

    def end_all(self) -> None:
        """End every open episode, as after a batch. A bad one is refused once the others are written."""
        faults = []
        for name in list(self._open):
            try:
                self.end(name)
            except InputError as error:
                faults.append(error)
        if faults:
            raise faults[0]

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            return self._file.close(whole=False)
        with self._file:
            self.end_all()
