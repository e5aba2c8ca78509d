"""Explains each case through named concepts and a formula, and lets an operator correct the concepts."""

import uuid
from collections import Counter, OrderedDict
from typing import Any

from askwise_msgs import msg
from askwise_msgs.srv import CorrectConcepts
from pydantic import Field
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from askwise.concepts import ConceptModel
from askwise.concepts.explainer import Case, Explainer
from askwise.errors import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import observation_from_message, pose_from_message
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.parameters import Parameters, declare
from askwise_nodes.plumbing.spinning import run_node
from askwise_policies import DEMO_BUNDLE, Pose
from askwise_policies.bundles.manifest import fingerprint
from askwise_robot.step_cues import DEMO_CONCEPTS, StepCues, load_function

_DEPTH = 100
_HELD = 16  # observations, decisions and episodes that wait for one another


class ConceptReasonerParameters(Parameters):
    model: str = Field("", description="A folder from `askwise concepts fit`; empty for the demo's navigation model.")
    explain_steps: bool | None = Field(
        None, description="Explain the navigator's steps. Default: if the model reads a step's cues."
    )
    policy_fingerprint: str = Field(
        "", description="Explain only this policy's steps. Empty: the demo policy's with the demo's model, else any."
    )
    cues: str = Field("", description="Your own cues, as given to `askwise concepts steps --cues`.")
    cases: int = Field(100, ge=1, description="How many recent cases can still be corrected.")
    reliable: bool = Field(False, description="Have lost inputs sent again. Best-effort publishers then go unheard.")


def _hold(held: "OrderedDict[str, Any]", key: str, value: Any) -> None:
    held[key] = value
    if len(held) > _HELD:
        held.popitem(last=False)


class ConceptReasoner(Node):
    def __init__(self) -> None:
        super().__init__("concept_reasoner")
        settings = declare(self, ConceptReasonerParameters)
        model = ConceptModel.load(settings.model or DEMO_CONCEPTS)
        reads_cues = any(name.startswith("cue_") for name in model.description.inputs)
        self._book = Explainer(model, settings.cases, ("doubt",) if reads_cues else ())
        self._policy = settings.policy_fingerprint or ("" if settings.model else fingerprint(DEMO_BUNDLE))
        self._own = load_function(settings.cues) if settings.cues else None
        self._origins: OrderedDict[str, Pose] = OrderedDict()
        self._counts: Counter[str] = Counter()
        self._fault = ""
        self._observations: OrderedDict[str, msg.Observation] = OrderedDict()
        self._decisions: OrderedDict[str, msg.PredictionSet] = OrderedDict()
        self._runs: OrderedDict[str, tuple[str, StepCues]] = OrderedDict()

        self._explanations = self.create_publisher(msg.Explanation, "explanation", qos.RECORD)
        self._scores = self.create_publisher(msg.Score, "concept_score", _DEPTH)
        self.create_service(CorrectConcepts, "correct_concepts", self._on_correction)
        reliability = ReliabilityPolicy.RELIABLE if settings.reliable else ReliabilityPolicy.BEST_EFFORT
        inputs = QoSProfile(depth=_DEPTH, reliability=reliability)
        self.create_subscription(msg.ConceptInput, "concept_input", self._on_input, inputs)
        if reads_cues if settings.explain_steps is None else settings.explain_steps:
            self.create_subscription(msg.EpisodeEvent, "episode_events", self._on_event, qos.RECORD)
            self.create_subscription(msg.PredictionSet, "prediction_set", self._on_decision, qos.RECORD)
            self.create_subscription(msg.Observation, "observation", self._on_observation, qos.EXCHANGE)
        publish_diagnostics(self, self._health)
        self.get_logger().info(f"predicting {model.description.target} from {len(model.concept_names)} concepts")

    def _on_input(self, given: msg.ConceptInput) -> None:
        case = Case(given.id or str(uuid.uuid4()), header=given.header)
        self._publish(self._book.explain(case, given.values, given.names))

    def _on_event(self, event: msg.EpisodeEvent) -> None:
        run = event.run
        _, cues = self._runs.get(run.run_id) or ("", StepCues(run.instruction, self._own))
        _hold(self._runs, run.run_id, (run.policy, cues))
        self._explain_steps()

    def _on_decision(self, decided: msg.PredictionSet) -> None:
        _hold(self._decisions, decided.observation_id, decided)
        self._explain_steps()

    def _on_observation(self, seen: msg.Observation) -> None:
        self._counts["observations"] += 1
        if seen.request.id not in self._observations:  # as the navigator does, take the first answer to a request
            if not self._own:
                seen.rgb = seen.depth = []
            _hold(self._observations, seen.request.id, seen)
            self._explain_steps()

    def _explain_steps(self) -> None:
        """Topics arrive in any order, so a step is explained once its run, observation and decision are all here."""
        for key, decided in list(self._decisions.items()):
            if key not in self._observations or decided.run_id not in self._runs:
                continue
            del self._decisions[key]
            case = Case(key, decided.request_id, header=decided.header)
            try:
                cues = self._cues(self._observations[key], decided)
            except InputError as error:
                self._publish(self._book.refuse(case, str(error)))
            else:
                self._publish(self._book.explain(case, list(cues.values()), list(cues)))

    def _cues(self, seen: msg.Observation, decided: msg.PredictionSet) -> dict[str, float]:
        policy, cues = self._runs[decided.run_id]
        if self._policy not in ("", policy):
            raise InputError("the concept model was fitted to another policy. Fit one to this policy's steps.")
        if not seen.request.step:
            _hold(self._origins, decided.run_id, pose_from_message(seen.pose))
        observation = observation_from_message(seen, self._origins.get(decided.run_id, Pose()))
        return cues.at(observation, decided.probabilities, decided.ask, decided.candidate_ids)

    def _on_correction(
        self, request: CorrectConcepts.Request, reply: CorrectConcepts.Response
    ) -> CorrectConcepts.Response:
        try:
            undone = request.undone if request.keep_others else None
            reply.explanation = self._publish(self._book.correct(request.id, request.names, request.values, undone))
            reply.accepted = True
        except InputError as error:
            reply.message = str(error)
        return reply

    def _publish(self, case: Case) -> msg.Explanation:
        explanation = msg.Explanation(
            concepts=[msg.Concept(**concept._asdict()) for concept in case.concepts],
            valid=not case.message,
            **{name: value for name, value in vars(case).items() if name not in ("concepts", "inputs")},
        )
        self._counts["corrections" if case.revision else "valid" if explanation.valid else "invalid"] += 1
        self._fault = case.message
        if case.message:
            self.get_logger().warning(f"no valid result: {case.message}", throttle_duration_sec=5.0)
        self._explanations.publish(explanation)
        self._scores.publish(msg.Score(header=case.header, id=case.id, value=case.result))
        return explanation

    def _health(self) -> Health:
        values = {name: self._counts[name] for name in ("valid", "invalid", "corrections", "observations")}
        return Health("WARN", self._fault, values) if self._fault else Health("OK", "reasoning", values)


def main() -> None:
    run_node(ConceptReasoner)
