"""Where each episode's scene file comes from."""

import shutil
import tempfile
from collections.abc import Sequence
from multiprocessing.util import Finalize
from pathlib import Path

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise_sim.worlds.houses.house import House
from askwise_sim.worlds.houses.meshes import VARIED_LOOK, write_scene
from askwise_sim.worlds.houses.models import FurnitureModels

_PUBLISHED_PREFIX = "data/scene_datasets/"  # in some of Habitat's episode files


class SceneFolder:
    """The user's scenes, laid out as the episodes name them, or all in the one folder."""

    def __init__(self, folder: PathLike, names: Sequence[str]) -> None:
        self._files, missing = {}, []
        for name in dict.fromkeys(names):
            tried = [Path(folder) / part for part in (name, name.removeprefix(_PUBLISHED_PREFIX), Path(name).name)]
            if found := next((path for path in tried if path.is_file()), None):
                self._files[name] = found.absolute()
            else:
                missing.append(tried[0])
        if missing:
            raise InputError(
                f"{len(missing)} of the episodes' {len(missing) + len(self._files)} scenes are missing, such as "
                f"{missing[0]}. Name the folder in which each scene_id is found."
            )

    def __call__(self, name: str) -> Path:
        return self._files[name]


class HouseScenes:
    """The scene files of generated houses, each written when it is first needed. `look` names how they are drawn."""

    def __init__(self, houses: Sequence[House], models: FurnitureModels | None = None) -> None:
        self._models, self.look = models, models.look if models else VARIED_LOOK
        self._houses = {f"{house.name}.glb": house for house in houses}
        self._written: dict[str, Path] = {}
        self._folder = Path(tempfile.mkdtemp(prefix="askwise-houses-"))
        Finalize(self, shutil.rmtree, (self._folder, True), exitpriority=0)  # also in a pool's process

    def __call__(self, name: str) -> Path:
        if name not in self._written:
            write_scene(self._houses[name], self._folder / name, self._models)
            self._written[name] = self._folder / name
        return self._written[name]
