"""BabyAI's levels, from the `minigrid` package, with its own bot as the teacher."""

import io
import math
from contextlib import redirect_stdout
from typing import Any

import gymnasium
from minigrid.utils.baby_ai_bot import BabyAIBot, DisappearedBoxError


class BotTeacher(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The bot plans again after whatever was done. Once that has spoilt the level, it has no more advice."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        with redirect_stdout(io.StringIO()):  # a level prints each layout that it rejects
            seen, info = self.env.reset(seed=seed, options=options)
        self._bot: BabyAIBot | None = BabyAIBot(self.env)
        return seen, info | self._advice(None)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        more = {"is_success": float(reward) > 0} if terminated or truncated else self._advice(action)
        return seen, reward, terminated, truncated, info | more

    def _advice(self, taken: int | None) -> dict[str, Any]:
        level: Any = self.unwrapped
        try:
            right = self._bot.replan(taken) if self._bot else None
        except (DisappearedBoxError, AssertionError):
            self._bot = right = None
        # The grid's y runs down the screen, and its directions clockwise.
        return {"teacher": right, "pose": (level.agent_pos[0], -level.agent_pos[1], -level.agent_dir * math.pi / 2)}
