"""What is seen from each viewpoint: captions or feature vectors, one per view."""

import base64
import math
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from askwise.errors import InputError, import_extra
from askwise.io import limits
from askwise.io.archives import open_arrays
from askwise.io.files import PathLike, open_text, read_json, read_lines
from askwise.io.text import as_name

# Keyed by scene and viewpoint.
Captions = dict[tuple[str, str], list[str]]
Features = dict[tuple[str, str], np.ndarray]

MATTERPORT_VIEWS = 36  # twelve headings at -30 degrees, twelve level, twelve at +30


def read_captions(folder: PathLike, scenes: Collection[str]) -> Captions:
    """Read each `<scene>.json`, which maps a viewpoint to n captions. The i-th of them faces 360 i / n degrees."""
    captions: Captions = {}
    for scene in scenes:
        path = Path(folder) / f"{scene}.json"
        content = read_json(path)
        if not isinstance(content, dict):
            raise InputError(f"{path}: must map each viewpoint to a list of captions.")
        for viewpoint, texts in content.items():
            if not (isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts)):
                raise InputError(f"{path}: viewpoint {viewpoint} needs a list of captions, one per direction.")
            captions[scene, as_name(viewpoint)] = texts
    return captions


def read_features(path: PathLike, scenes: Collection[str], size: int | None = None) -> Features:
    """Read R2R's base64 .tsv, or an .hdf5 or .npz with a (views, size) array for each `<scene>_<viewpoint>`.

    `size` keeps only the first numbers of each view. HAMT's and DUET's files have 1,000 class logits after the
    features.
    """
    read = _tsv_features if ".tsv" in Path(path).suffixes else _keyed_features
    features: Features = {}
    for scene, viewpoint, values in read(Path(path), scenes):
        if values.ndim != 2 or not values.size or not np.isfinite(values).all():
            raise InputError(f"{path}: {scene}_{viewpoint} must be a finite (views, size) array.")
        if size and size > values.shape[1]:
            raise InputError(f"{path}: has {values.shape[1]} features a view, so {size} cannot be kept.")
        features[scene, viewpoint] = values[:, :size].copy() if size else values
    return features


def _tsv_features(path: Path, scenes: Collection[str]) -> Iterator[tuple[str, str, np.ndarray]]:
    with open_text(path) as stream:
        for number, line in read_lines(stream, path):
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
    opener = open_arrays if path.suffix.lower() == ".npz" else import_extra("h5py", "hdf5").File
    try:
        with opener(path) as arrays:
            for key in arrays:
                cuts = (at for at in reversed(range(len(key))) if key[at] == "_")  # either name may hold one
                if (cut := next((at for at in cuts if key[:at] in scenes), None)) is None:
                    continue
                stored = arrays[key]
                if math.prod(stored.shape) > limits.MAX_TENSOR:  # HDF5 can declare any size, and store nothing
                    raise InputError(f"{path}: {key} holds more than {limits.MAX_TENSOR:,} numbers, the limit.")
                yield key[:cut], key[cut + 1 :], np.asarray(stored, dtype=np.float32)
    except InputError:
        raise
    except (AttributeError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is not a readable .tsv, .hdf5 or .npz feature file ({error}).") from None
