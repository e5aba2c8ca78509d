"""Which shipped policy runs when none is named."""

from pathlib import Path

from askwise_policies.bundles.loading import DEMO_BUNDLE, HABITAT_BUNDLE
from askwise_policies.bundles.manifest import fingerprint

VARIED_HABITAT_BUNDLE = HABITAT_BUNDLE.with_name("habitat_varied")


def shipped_bundle(from_pixels: bool, calibrated: str | None = None) -> Path:
    """The one with the fingerprint that a calibration names, and else the newest."""
    if not from_pixels:
        return DEMO_BUNDLE
    return HABITAT_BUNDLE if calibrated == fingerprint(HABITAT_BUNDLE) else VARIED_HABITAT_BUNDLE
