"""Opening a policy bundle."""

from importlib import metadata
from pathlib import Path

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise_policies.bundles.manifest import MANIFEST, Manifest, fingerprint
from askwise_policies.bundles.onnx_policy import OnnxPolicy
from askwise_policies.bundles.sessions import Device
from askwise_policies.policy import Policy

DEMO_BUNDLE = Path(__file__).parents[1] / "pretrained" / "houses"
HABITAT_BUNDLE = DEMO_BUNDLE.with_name("habitat")
ENTRY_POINT_GROUP = "askwise.policies"


def read_manifest(bundle: PathLike) -> Manifest:
    if not (Path(bundle) / MANIFEST).is_file():
        raise InputError(f"{bundle}: is not a policy bundle, which is a folder with a {MANIFEST}.")
    return Manifest.load(Path(bundle) / MANIFEST)


def load_policy(bundle: PathLike, device: Device = "auto", threads: int = 1) -> Policy:
    """Load a bundle. `policy.provider` says what runs it; a device that is named and absent is an error."""
    folder, manifest = Path(bundle), read_manifest(bundle)
    if manifest.entry_point:
        policy = _from_entry_point(manifest.entry_point, folder, device)
    else:
        policy = OnnxPolicy(folder, manifest, device, threads)
    policy.fingerprint = fingerprint(folder)
    policy.action_space = manifest.action_space
    policy.training_scenes = frozenset(manifest.training_scenes)
    return policy


def _from_entry_point(name: str, bundle: Path, device: Device) -> Policy:
    """Only installed packages are consulted, so a bundle cannot bring code of its own."""
    installed = metadata.entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise InputError(
            f"{bundle / MANIFEST}: no installed package has the entry point {name!r} in the group "
            f"{ENTRY_POINT_GROUP}. Installed: {', '.join(sorted(installed.names)) or 'none'}."
        )
    try:
        policy = installed[name].load()(bundle, device)
    except Exception as error:
        raise InputError(f"{bundle}: the policy {name!r} failed to load: {error!r}") from error
    if not isinstance(policy, Policy):
        raise InputError(f"{bundle}: the entry point {name!r} must return an askwise_policies.Policy.")
    return policy
