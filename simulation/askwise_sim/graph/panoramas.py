"""What is seen from each viewpoint: captions or feature vectors, one per view."""

import base64
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from askwise.errors import InputError, import_extra
from askwise.files import PathLike, open_text, read_json

# Keyed by scene and viewpoint.
Captions = dict[tuple[str, str], list[str]]
Features = dict[tuple[str, str], np.ndarray]

MATTERPORT_VIEWS = 36  # twelve headings at -30 degrees, twelve level, twelve at +30


def read_captions(folder: PathLike, scenes: Collection[str]) -> Captions:
    """`<scene>.json` maps each viewpoint to n captions, the i-th facing 360 i / n degrees."""
    captions: Captions = {}
    for scene in scenes:
        path = Path(folder) / f"{scene}.json"
        content = read_json(path)
        if not isinstance(content, dict):
            raise InputError(f"{path}: must map each viewpoint to a list of captions.")
        for viewpoint, texts in content.items():
            if not (isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts)):
                raise InputError(f"{path}: viewpoint {viewpoint} needs a list of captions, one per direction.")
            captions[scene, viewpoint] = texts
    return captions


def read_features(path: PathLike, scenes: Collection[str]) -> Features:
    """R2R's base64 .tsv, or an .hdf5 or .npz with a (views, size) array for each `<scene>_<viewpoint>`."""
    read = _tsv_features if ".tsv" in Path(path).suffixes else _keyed_features
    features: Features = {}
    for scene, viewpoint, values in read(Path(path), scenes):
        if values.ndim != 2 or not values.size or not np.isfinite(values).all():
            raise InputError(f"{path}: {scene}_{viewpoint} must be a finite (views, size) array.")
        features[scene, viewpoint] = values
    return features


def _tsv_features(path: Path, scenes: Collection[str]) -> Iterator[tuple[str, str, np.ndarray]]:
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            fields = line.rstrip().split("\t")
            if fields[0] not in scenes:
                continue
            try:
                values = np.frombuffer(base64.b64decode(fields[5]), dtype="<f4").reshape(MATTERPORT_VIEWS, -1)
            except (IndexError, ValueError):
                raise InputError(
                    f"{path}, line {number}: expected scan, viewpoint, width, height, field of view, "
                    "and 36 float32 vectors in base64."
                ) from None
            yield fields[0], fields[1], values


def _keyed_features(path: Path, scenes: Collection[str]) -> Iterator[tuple[str, str, np.ndarray]]:
    opener = np.load if path.suffix == ".npz" else import_extra("h5py", "hdf5").File
    try:
        with opener(path) as arrays:
            for key in arrays:
                scene, _, viewpoint = key.partition("_")
                if scene in scenes:
                    yield scene, viewpoint, np.asarray(arrays[key], dtype=np.float32)
    except (OSError, EOFError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: is not a readable .tsv, .hdf5 or .npz feature file ({error}).") from None
