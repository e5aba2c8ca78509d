"""Opening a policy bundle."""

from importlib import metadata
from pathlib import Path

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise_policies.bundles.choice import automatic
from askwise_policies.bundles.manifest import MANIFEST, Manifest, fingerprint
from askwise_policies.bundles.onnx_policy import OnnxPolicy
from askwise_policies.bundles.sessions import Device
from askwise_policies.policy import Policy
from askwise_policies.remote.client import RemotePolicy, describe
from askwise_policies.remote.connection import check_url
from askwise_policies.remote.language_model import LanguageModelPolicy
from askwise_policies.replaying import replaying

DEMO_BUNDLE = Path(__file__).parents[1] / "pretrained" / "houses"
HABITAT_BUNDLE = DEMO_BUNDLE.with_name("habitat_varied")
ENTRY_POINT_GROUP = "askwise.policies"


def is_url(bundle: PathLike) -> bool:
    return isinstance(bundle, str) and "://" in bundle


def _stated_manifest(bundle: PathLike) -> Manifest:
    if is_url(bundle):
        return Manifest.model_validate({"version": 2, "remote": {"url": check_url(str(bundle))}})
    if not (Path(bundle) / MANIFEST).is_file():
        raise InputError(
            f"{bundle}: is not a policy bundle, which is a folder with a {MANIFEST}, nor a server's http:// address."
        )
    return Manifest.load(Path(bundle) / MANIFEST)


def read_manifest(bundle: PathLike) -> Manifest:
    """With what a remote policy's server says of its inputs."""
    manifest = _stated_manifest(bundle)
    if not manifest.remote:
        return manifest
    about = vars(describe(manifest.remote))
    inputs = ("action_space", "images", "feature_size", "pad_candidates")
    return manifest.model_copy(update={key: about[key] for key in inputs if about[key]})


def load_policy(bundle: PathLike, device: Device = "auto", threads: int = 1) -> Policy:
    """Load a bundle, or connect to a URL. `policy.provider` says what runs it.

    A device that is named and absent is an error. A server chooses its own.
    """
    folder, manifest = Path(bundle), _stated_manifest(bundle)
    policy: Policy
    if manifest.remote:
        policy = RemotePolicy(manifest.remote)
        if "action_space" not in manifest.model_fields_set:
            manifest = manifest.model_copy(update={"action_space": policy.action_space})
        elif policy.action_space not in (None, manifest.action_space):
            raise InputError(
                f"{folder / MANIFEST}: says {manifest.action_space} actions, and the server {policy.action_space}."
            )
        manifest = manifest.model_copy(update={"training_scenes": (*manifest.training_scenes, *policy.training_scenes)})
    elif manifest.language_model:
        policy = LanguageModelPolicy(manifest.language_model, manifest.images)
    else:
        if manifest.entry_point:
            policy = _from_entry_point(manifest.entry_point, folder, device)
        elif device == "auto":
            policy = automatic(folder, manifest, threads)
        else:
            policy = OnnxPolicy(folder, manifest, device, threads)
        policy.fingerprint = fingerprint(folder)
    policy.action_space = manifest.action_space
    policy.training_scenes = frozenset(manifest.training_scenes)
    return replaying(policy)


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
