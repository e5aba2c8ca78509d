"""Calibration files of earlier versions, brought to the newest as they are loaded.

Each step fills in what its version could not say with what that version did, so that nothing later needs to know a
file's age. A file that lacks a key which its version always wrote opens, and promises nothing.
"""

from typing import Any

from askwise.conditions import Conditions, as_calibrated, as_version_1

VERSION = 3
_CONDITIONS_2 = (
    "driver", "tau", "max_steps", "action_space", "policy", "ask_rule", "operator_error", "world", "scenes", "look",
    "success", "teacher", "turn_degrees", "motion", "answers", "pointing_range", "stuck_asks", "pacing_asks", "steered",
    "mask_value", "provider", "precision",
)  # fmt: skip


def upgraded(content: dict[str, Any]) -> dict[str, Any]:
    """The content of a file in the newest version. What is malformed is passed on, for validation to name."""
    guarantee = content.get("guarantee")
    if not isinstance(guarantee, dict) or not isinstance(guarantee.get("conditions", {}), dict):
        return content
    lacking = _lacking(content)
    if content["version"] == 1:
        content = content | {"evidence": None}
    if content["version"] <= 2:
        content = _from_version_2(content)
    if lacking:
        loss = {"code": "incomplete_file", "facts": {"keys": lacking}}
        nothing = {"kind": "none", "conditions": content["guarantee"].get("conditions", {}), "losses": [loss]}
        content = {"evidence": {}} | content | {"guarantee": nothing}
    return content | {"version": VERSION}


def _lacking(content: dict[str, Any]) -> list[str]:
    if content["version"] == 1:
        return []
    expected = _CONDITIONS_2 if content["version"] == 2 else Conditions.model_fields
    lacking = [key for key in expected if key not in content["guarantee"].get("conditions", {})]
    return lacking if "evidence" in content else [*lacking, "evidence"]


def _from_version_2(content: dict[str, Any]) -> dict[str, Any]:
    """Version 2 kept its guarantee as a sentence, and left it to the reader to fill in the conditions.

    It also stood for a file of version 1 that had been saved again, which is told by its lack of evidence.
    """
    old = content["guarantee"]
    conditions = old.get("conditions", {})
    evidence = content.get("evidence")
    if evidence is None:
        conditions = as_version_1(conditions)
    guarantee = {"kind": old.get("kind"), "conditions": as_calibrated(conditions)}
    if guarantee["kind"] == "none":
        reason = str(old.get("statement", "")).removeprefix("No guarantee: ").removesuffix(".")
        guarantee["losses"] = [{"code": "stated_in_file", "facts": {"reason": reason}}]
    if evidence is None:
        scores = content["sample"].get("scores") if isinstance(content.get("sample"), dict) else None
        count = max(len(scores), 1) if isinstance(scores, list) else 1
        evidence = {"episodes": count, "unknown_action": count, "unknown_arrival": count}
    return content | {"guarantee": guarantee, "evidence": evidence}
