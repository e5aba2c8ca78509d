"""Turns scores into the decisions that cost least."""

import math
from collections import Counter

import numpy as np
from askwise_msgs.msg import CostDecision, PredictionSet, Score
from pydantic import Field
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Float32, Float64, Header

from askwise.costs.asking import doubt
from askwise.costs.live import LiveThreshold
from askwise.costs.saved import CostThreshold
from askwise.errors import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.parameters import Parameters, declare, on_change
from askwise_nodes.plumbing.spinning import run_node

_DEPTH = 100
_CODES = {"invalid": CostDecision.INVALID, "negative": CostDecision.NEGATIVE, "positive": CostDecision.POSITIVE}


class CostThresholdParameters(Parameters):
    threshold_file: str = Field("", description="A file from `askwise threshold -o`. Required.")
    cost_fp: float | None = Field(None, ge=0, description="The cost of a false positive. Default: the file's.")
    cost_fn: float | None = Field(None, ge=0, description="The cost of a false negative. Default: the file's.")
    prevalence: float | None = Field(None, gt=0, lt=1, description="The share of positives. Default: the file's.")
    use_prediction_set: bool | None = Field(
        None, description="Also decide on the doubt in `prediction_set`. Default: if the file was made from rollouts."
    )
    reliable: bool = Field(False, description="Have lost scores sent again. Best-effort publishers then go unheard.")


class CostThresholdNode(Node):
    def __init__(self) -> None:
        super().__init__("cost_threshold")
        settings = declare(self, CostThresholdParameters, changeable=("cost_fp", "cost_fn", "prevalence"))
        if not settings.threshold_file:
            raise InputError("the parameter threshold_file is required. Make the file with askwise threshold -o.")
        self._live = LiveThreshold(CostThreshold.load(settings.threshold_file))
        self._counts: Counter[str] = Counter()
        self._fault = ""
        for caution in self._live.saved.warnings:
            self.get_logger().warning(caution)
        self._assume(settings)
        self.set_parameters([Parameter(name, value=value) for name, value in self._assumptions().items()])
        on_change(self, CostThresholdParameters, self._assume)

        # Not latched: a decision from before a listener joined is stale.
        self._decisions = self.create_publisher(CostDecision, "cost_decision", _DEPTH)
        reliability = ReliabilityPolicy.RELIABLE if settings.reliable else ReliabilityPolicy.BEST_EFFORT
        scores = QoSProfile(depth=_DEPTH, reliability=reliability)
        self.create_subscription(Score, "score", self._on_score, scores)
        self.create_subscription(Float64, "score_float64", self._on_number, scores)
        self.create_subscription(Float32, "score_float32", self._on_number, scores)
        wanted = settings.use_prediction_set
        if self._live.saved.meaning.is_doubt if wanted is None else wanted:
            self.create_subscription(PredictionSet, "prediction_set", self._on_prediction_set, qos.EXCHANGE)
        publish_diagnostics(self, self._health)

    def _assumptions(self) -> dict[str, float]:
        costs = self._live.choice.costs
        return {"cost_fp": costs.cost_fp, "cost_fn": costs.cost_fn, "prevalence": self._live.prevalence}

    def _assume(self, settings: CostThresholdParameters) -> None:
        self._live.assume(settings.cost_fp, settings.cost_fn, settings.prevalence)
        choice, assumed = self._live.choice, ", ".join(f"{k} {v:g}" for k, v in self._assumptions().items())
        chosen = f"threshold {choice.threshold!r}" if choice.rule == "threshold" else f"{choice.rule} positive"
        self.get_logger().info(f"{chosen} at {assumed}; {self._live.untested or 'the test figures apply'}")

    def _on_score(self, score: Score) -> None:
        self._decide(score.value, score.header, score.id)

    def _on_number(self, number: Float32 | Float64) -> None:
        self._decide(number.data, single=isinstance(number, Float32))

    def _on_prediction_set(self, step: PredictionSet) -> None:
        score = float(doubt(np.array(step.probabilities))) if len(step.probabilities) else math.nan
        self._decide(score, step.header, step.observation_id)

    def _decide(self, score: float, header: Header | None = None, case: str = "", single: bool = False) -> None:
        verdict = self._live.decide(score, single)
        self._counts[verdict.decision] += 1
        self._fault = verdict.message if verdict.decision == "invalid" else ""
        if self._fault:
            self.get_logger().warning(self._fault, throttle_duration_sec=5.0)
        self._decisions.publish(
            CostDecision(
                header=header or Header(stamp=self.get_clock().now().to_msg()),
                id=case,
                decision=_CODES[verdict.decision],
                score=float(score),
                threshold=verdict.threshold,
                higher_is_positive=self._live.choice.direction == "higher",
                tested=not self._live.untested,
                message=verdict.message,
                **self._assumptions(),
            )
        )

    def _health(self) -> Health:
        values = {"threshold": self._live.choice.threshold, **self._assumptions()}
        values |= {decision: self._counts[decision] for decision in _CODES}
        if self._fault:
            return Health("ERROR", self._fault, values)
        untested = self._live.untested
        return Health("WARN", untested, values) if untested else Health("OK", "the test figures apply", values)


def main() -> None:
    run_node(CostThresholdNode)
