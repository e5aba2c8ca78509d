"""The navigator's parameters, and the policy and calibration that they name."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field

from askwise import Conditions, Gate, InputError, Steering
from askwise.conditions import Answers
from askwise.conformal.calibration import Calibration
from askwise.conformal.guarantee import Guarantee, clause, no_guarantee
from askwise.distribution import as_row, from_logits
from askwise.errors import warn
from askwise.monitoring.steering.ladder import cold_gate
from askwise_nodes.plumbing.parameters import Parameters
from askwise_policies import DEMO_BUNDLE, HABITAT_BUNDLE, Policy, load_policy
from askwise_policies.bundles.loading import read_manifest
from askwise_policies.bundles.probes import INSTRUCTIONS, probe_episodes
from askwise_policies.bundles.sessions import Device
from askwise_policies.policy import policy_conditions
from askwise_robot.memory.no_policy import NO_POLICY, NoPolicy
from askwise_robot.pointing.ways import REACH
from askwise_robot.trip.pacing import default_pacing
from askwise_robot.trip.settings import RETRIES, STUCK_ASKS, TripSettings, default_max_steps


class NavigatorParameters(Parameters):
    autostart: bool = Field(True, description="Configure and activate at start, without a lifecycle manager.")
    bundle: str = Field(
        "",
        description="The policy bundle's folder, or its server's URL; empty for a shipped one. With none, only "
        "memory and the operator drive.",
    )
    device: Device = Field("auto", description="What runs the model.")
    threads: int = Field(1, ge=1, description="CPU threads for inference.")
    external_policy: bool = Field(False, description="Take scores from action_scores, and load no bundle.")
    policy_fingerprint: str = Field("", description="Names the external policy's model, as its rollouts did.")
    action_space: str = Field("", description="What the observations offer; a bundle for another is refused.")
    calibration: str = Field("", description="The calibration file. Required, unless target_success is set.")
    tau: int = Field(-1, ge=-1, description="Ask when the set is larger; 0 always asks, -1 takes the file's.")
    target_success: float = Field(
        0.0,
        ge=0,
        description="Steer the ask rule to this success rate, from verdicts on trips; 0 does not steer. "
        "With no calibration, it starts by asking at every step.",
    )
    verdict_share: float = Field(1.0, ge=0.001, le=1, description="Share of steered trips drawn to need a verdict.")
    journal: str = Field("", description="The folder that keeps steering and drift alarms; empty forgets them.")
    memory: bool = Field(False, description="Keep the map, and recall where orders ended. It needs target_success.")
    memory_folder: str = Field("", description="Where the memory is kept; empty for memory in the journal's folder.")
    sentence_model: str = Field(
        "", description="Recall's ONNX sentence encoder, by its Hugging Face name or folder; empty matches words."
    )
    map_frame: str = Field("map", min_length=1, description="The frame of the robot's SLAM or AMCL, for memory.")
    world: str = Field(
        "", description="The kind of world, such as gazebo, for the guarantee; empty asks the simulator."
    )
    scenes: str = Field("", description="The kind of building, for the guarantee; empty asks the simulator.")
    mask_value: float = Field(
        1.0, description="A logit of 0 or less that stands for a masked action; a positive one takes the calibration's."
    )
    allow_other_policy: bool = Field(False, description="Run with a calibration made for another model.")
    max_steps: int = Field(
        0, ge=0, le=1e6, description="Step limit; 0 takes the calibration's, or else 15 (500 for vln-ce)."
    )
    audit_share: float = Field(0.0, ge=0, le=1, description="Share of trips picked at random for labelling.")
    audit_seed: int = Field(-1, ge=-1, description="Seeds that pick; -1 seeds it afresh at each start.")
    help_timeout: float = Field(120.0, ge=0, le=1e6, description="Seconds to wait for an answer; 0 waits for ever.")
    pointing_range: float = Field(REACH, ge=0, le=20, description="Metres of way to a place, at most; 0 takes none.")
    retries: int = Field(RETRIES, ge=0, le=100, description="Times that a blocked step is decided afresh, unasked.")
    stuck_asks: int = Field(STUCK_ASKS, ge=0, le=100, description="Times that it then asks, before it gives up.")
    pacing: int = Field(
        -1,
        ge=-1,
        description="Ask after this many steps that reach no new place; 0 never, -1 as `askwise rollout` does.",
    )
    observation_timeout: float = Field(
        30.0, gt=0, description="Seconds to wait for an observation, or each turn of it."
    )
    inference_timeout: float = Field(30.0, gt=0, description="Seconds to wait for the policy.")
    motion_timeout: float = Field(120.0, gt=0, description="Seconds to wait for one motion.")
    driver_timeout: float = Field(
        60.0,
        gt=0,
        description="Seconds to wait for a silent driver's return. It leaves time to start one, and for Fast DDS to "
        "forget a killed one, which takes 20 s.",
    )


# These take effect when the navigator is configured; the others also between episodes.
POLICY_PARAMETERS = ("bundle", "device", "threads", "external_policy", "policy_fingerprint", "action_space")
MEMORY_PARAMETERS = ("memory", "memory_folder", "sentence_model", "map_frame")
_STEERING_PARAMETERS = ("target_success", "verdict_share", "journal")


@dataclass(frozen=True)
class Configuration:
    """All that an episode runs with. A change makes a new one, so a failed change leaves the old one whole."""

    settings: NavigatorParameters
    policy: Policy | None  # None when it runs in another process
    gate: Gate  # the calibration's own
    steering: Steering | None = None

    def __post_init__(self) -> None:
        if isinstance(self.policy, NoPolicy) and not self.settings.target_success:
            raise InputError(f"the bundle '{NO_POLICY}' needs 'target_success', since no calibration applies to it.")
        self.guarantee(self.conditions(self.max_steps))  # refuses another model's calibration

    @classmethod
    def load(cls, settings: NavigatorParameters, robot: str = "") -> "Configuration":
        gate = _gate(settings, _read_calibration(settings))
        if settings.external_policy and settings.bundle:
            raise InputError("give either 'bundle' or 'external_policy', not both.")
        return cls(settings, None if settings.external_policy else _warm_policy(settings), gate)._steered(robot)

    def changed(self, settings: NavigatorParameters, reread: bool, robot: str = "") -> "Configuration":
        calibration = _read_calibration(settings) if reread or not settings.calibration else self.gate.calibration
        made = Configuration(settings, self.policy, _gate(settings, calibration))
        if self.steering and all(getattr(settings, n) == getattr(self.settings, n) for n in _STEERING_PARAMETERS):
            self.steering.use(made.gate)
            return replace(made, steering=self.steering)
        return made._steered(robot)

    def _steered(self, robot: str) -> "Configuration":
        settings = self.settings
        if not settings.target_success:
            return self
        if not settings.journal:
            warn("the parameter 'journal' names no folder, so a restart will forget the steered trips.", "no_journal")
        journal = settings.journal or None
        steering = Steering(settings.target_success, self.gate, settings.verdict_share, journal=journal, robot=robot)
        return replace(self, steering=steering)

    def episode_gate(self, audit: bool) -> Gate:
        """A steered audit asks at every step. No one rule drives the others, so only that can calibrate sets."""
        if self.steering is None:
            return self.gate
        return self.steering.careful_gate if audit or isinstance(self.policy, NoPolicy) else self.steering.gate

    def trip_settings(self, max_steps: int, on_robot: bool = False) -> TripSettings:
        """`max_steps` is the goal's, which is final. 0 takes the navigator's own limit, at which a robot asks."""
        settings = self.settings
        return TripSettings(
            max_steps=max_steps or self.max_steps,
            retries=settings.retries,
            stuck_asks=settings.stuck_asks,
            pacing=self.pacing,
            help_timeout=settings.help_timeout or math.inf,
            inference_timeout=settings.inference_timeout,
            observation_timeout=settings.observation_timeout,
            motion_timeout=settings.motion_timeout,
            on_robot=on_robot,
            goes_on=on_robot and not max_steps,
        )

    @property
    def remembers(self) -> bool:
        """Memory runs only steered, since no other guarantee holds with it."""
        return self.settings.memory and self.steering is not None

    @property
    def calibration_path(self) -> str:
        return self.settings.calibration and str(Path(self.settings.calibration).absolute())

    @property
    def max_steps(self) -> int:
        calibrated = self.gate.calibration.guarantee.conditions.max_steps
        return self.settings.max_steps or calibrated or default_max_steps(self.action_space)

    @property
    def pacing(self) -> int:
        given = self.settings.pacing
        return given if given >= 0 else default_pacing(self.action_space, self.gate.calibration)

    @property
    def fingerprint(self) -> str:
        return (self.policy.fingerprint or "") if self.policy else self.settings.policy_fingerprint

    @property
    def action_space(self) -> str:
        return (self.policy and self.policy.action_space) or self.settings.action_space

    @property
    def provider(self) -> str:
        return self.policy.provider if self.policy else "another process"

    @property
    def answers(self) -> Answers:
        """The kind that the operator is taken to give, until they give the other."""
        return (self.settings.pointing_range and self.gate.calibration.guarantee.conditions.answers) or "step"

    def conditions(self, max_steps: int, fingerprint: str = "", answers: Answers | None = None) -> Conditions:
        """Those of an episode. `fingerprint` is the model's name, where only its scores give one."""
        model = policy_conditions(self.policy) if self.policy else Conditions()
        stuck = self.settings.stuck_asks > 0
        asking = Conditions(stuck_asks=stuck, pacing_asks=self.pacing, steered=self.steering is not None)
        asking |= Conditions(memory=self.remembers or None)
        answers = answers or self.answers
        asking |= Conditions(
            answers=answers, pointing_range=self.settings.pointing_range if answers == "place" else None
        )
        named = self.gate.conditions(max_steps, self.action_space or None, fingerprint or self.fingerprint or None)
        return model | asking | named

    def guarantee(
        self, live: Conditions, scenes: Sequence[str] = (), alarmed: bool = False, taken_over: bool = False
    ) -> Guarantee:
        """Raises `InputError` for another model than the calibration's, unless that is allowed."""
        allowed = self.settings.allow_other_policy
        left = (self.steering or self.gate).guarantee(live, allowed, scenes=scenes, alarm=alarmed)
        if taken_over and not alarmed:
            return no_guarantee("taken_over", live)
        if live.policy is None and left.kind != "none" and self.settings.calibration:
            return left.assuming(clause("unnamed_policy"))
        return left


def _read_calibration(settings: NavigatorParameters) -> Calibration:
    if settings.calibration:
        return Calibration.load(settings.calibration)
    if not settings.target_success:
        raise InputError(
            "the parameter 'calibration' must name a file from `askwise calibrate`. To start without one, set "
            "'target_success'."
        )
    if settings.tau >= 0:
        raise InputError("the parameter 'tau' counts the actions in a set, and needs a 'calibration'.")
    return cold_gate().calibration


def _gate(settings: NavigatorParameters, calibration: Calibration) -> Gate:
    mask_value = None if settings.mask_value > 0 else settings.mask_value
    return Gate(calibration, None if settings.tau < 0 else settings.tau, mask_value=mask_value)


def _warm_policy(settings: NavigatorParameters) -> Policy:
    if settings.bundle == NO_POLICY:
        return NoPolicy()
    bundle = settings.bundle or (HABITAT_BUNDLE if settings.action_space == "waypoints" else DEMO_BUNDLE)
    manifest, policy = read_manifest(bundle), load_policy(bundle, settings.device, settings.threads)
    if policy.action_space and settings.action_space not in ("", policy.action_space):
        raise InputError(
            f"{bundle}: the policy scores {policy.action_space} actions, and the parameter 'action_space' "
            f"says that it will be offered {settings.action_space} actions."
        )
    try:
        state = policy.reset(INSTRUCTIONS[0])
        for observations in probe_episodes(manifest):
            inference = policy.infer(state, observations[0])
            from_logits(as_row(inference.logits)[None])
            state = inference.state
    except Exception as error:
        if not (manifest.entry_point or manifest.remote):
            raise InputError(f"{bundle}: the policy failed while warming up on {policy.provider}: {error}") from None
        # A policy with logic of its own may rightly refuse made-up observations.
        warn(f"{bundle}: the policy is not warmed up, so its first step may be slow: {error}", "not_warmed_up")
    return policy
