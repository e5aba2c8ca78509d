"""An assisted episode as a person sees it, whether it ran in this process or through ROS."""

from typing import NamedTuple

from askwise_sim import Run


class TraceStep(NamedTuple):
    labels: list[str]
    probabilities: list[float]
    actions: list[int]
    best: int
    asked: bool
    action: int | None


class Trace(NamedTuple):
    episode: str
    instruction: str
    steps: list[TraceStep]
    success: bool

    @classmethod
    def of(cls, run: Run) -> "Trace":
        steps = [
            TraceStep(
                s.labels, s.decision.probabilities.tolist(), s.decision.actions, s.decision.best, s.asked, s.action
            )
            for s in run.steps
        ]
        return cls(run.episode.id, run.episode.instruction, steps, bool(run.metrics["success"]))

    @property
    def decisions(self) -> list[tuple[list[int], bool, int | None]]:
        return [(step.actions, step.asked, step.action) for step in self.steps]

    def in_brief(self) -> str:
        return "".join("?" if step.asked else "." for step in self.steps) + ("" if self.success else "x")

    def in_full(self) -> str:
        lines = [f'{self.episode}: "{self.instruction}"']
        for number, step in enumerate(self.steps, 1):
            chosen = "abort" if step.action is None else step.labels[step.action]
            if step.asked:
                choices = " | ".join(f"{step.labels[a]} ({step.probabilities[a]:.0%})" for a in step.actions)
                lines.append(f"  {number:2} ASK  {choices or 'the set is empty'}  ->  operator: {chosen}")
            else:
                lines.append(f"  {number:2} act  {chosen} ({step.probabilities[step.best]:.0%})")
        return "\n".join([*lines, "     arrived" if self.success else "     ended in the wrong place"])
