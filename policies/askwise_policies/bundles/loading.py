"""Opening a policy bundle."""

from importlib import metadata
from pathlib import Path

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise_policies.bundles.choice import automatic
from askwise_policies.bundles.manifest import MANIFEST, ImageSpec, Manifest, fingerprint
from askwise_policies.bundles.onnx_policy import OnnxPolicy
from askwise_policies.bundles.sessions import Device
from askwise_policies.policy import Policy
from askwise_policies.proposals.voted import voted
from askwise_policies.remote.client import RemotePolicy, describe
from askwise_policies.remote.connection import check_url
from askwise_policies.remote.language_model import LanguageModelPolicy
from askwise_policies.remote.lightnav import LightnavPolicy
from askwise_policies.remote.navila import NavilaPolicy
from askwise_policies.replaying import replaying

DEMO_BUNDLE = Path(__file__).parents[1] / "pretrained" / "houses"
HABITAT_BUNDLE = DEMO_BUNDLE.with_name("habitat_varied")
ENTRY_POINT_GROUP = "askwise.policies"
_MADE_UP_CAMERA = ImageSpec(height=240, width=320)  # for a server that takes pictures of any size


def is_url(bundle: PathLike) -> bool:
    """Whether `bundle` is a server's address, and not a folder."""
    return isinstance(bundle, str) and "://" in bundle


def _stated_manifest(bundle: PathLike) -> Manifest:
    if is_url(bundle):
        if str(bundle).startswith(("ws://", "wss://", "tcp://")):
            raise InputError(
                "an address given as the policy must look like http://HOST:PORT. The address of a LightNav-0 or "
                "NaVILA server goes in a manifest, as docs/proposals.md shows."
            )
        return Manifest.model_validate({"version": 2, "remote": {"url": check_url(str(bundle))}})
    if not (Path(bundle) / MANIFEST).is_file():
        raise InputError(
            f"{bundle}: is not a policy bundle, which is a folder with a {MANIFEST}, nor a server's http:// address."
        )
    return Manifest.load(Path(bundle) / MANIFEST)


def read_manifest(bundle: PathLike) -> Manifest:
    """Return the manifest of a `bundle`. For a server, it is completed with the inputs that the server takes."""
    manifest = _stated_manifest(bundle)
    if manifest.lightnav or manifest.navila:
        return manifest.model_copy(update={"images": manifest.images or _MADE_UP_CAMERA})
    if not manifest.remote:
        return manifest
    about = vars(describe(manifest.remote))
    inputs = ("action_space", "images", "feature_size", "pad_candidates")
    return manifest.model_copy(update={key: about[key] for key in inputs if about[key]})


def load_policy(bundle: PathLike, device: Device = "auto", threads: int = 1) -> Policy:
    """Load a policy from a bundle, or connect to its server.

    If the policy gives proposals, the one that is returned gives their votes as logits.

    Args:
        bundle: The bundle's folder, or the URL of a `PolicyServer`.
        device: What runs the model. A device that is named and does not start is an error. A server chooses its own.
        threads: The CPU threads that the model may use.

    Example:
        >>> policy = load_policy(DEMO_BUNDLE, "cpu")
        >>> policy.action_space, policy.provider
        ('graph', 'CPUExecutionProvider')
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
    elif manifest.lightnav:
        policy = LightnavPolicy(manifest.lightnav)
    elif manifest.navila:
        policy = NavilaPolicy(manifest.navila)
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
    return voted(replaying(policy))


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
