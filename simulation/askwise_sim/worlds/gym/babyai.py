"""BabyAI's levels, from the `minigrid` package, with its own bot as the teacher."""

import io
import math
from contextlib import redirect_stdout
from typing import Any

import gymnasium
from minigrid.utils.baby_ai_bot import BabyAIBot, DisappearedBoxError

from askwise.errors import warn

_MOST_SUBGOALS = 200  # added for one piece of advice, where a plan that ends adds about ten at most


class _EndlessPlan(Exception):
    pass


class _Plan(list[Any]):
    """The bot's stack of subgoals. On some levels the bot adds to it for ever, so additions are counted.

    A count, unlike a time limit, gives the same labels on every machine.
    """

    added = 0

    def append(self, subgoal: Any) -> None:
        self.added += 1
        if self.added > _MOST_SUBGOALS:
            raise _EndlessPlan
        super().append(subgoal)


class BotTeacher(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds the advice of BabyAI's bot to `info`. It plans again after each action, until one spoils the level."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        with redirect_stdout(io.StringIO()):  # a level prints each layout that it rejects
            seen, info = self.env.reset(seed=seed, options=options)
        self._bot: BabyAIBot | None = BabyAIBot(self.env)
        self._bot.stack = self._plan = _Plan(self._bot.stack)
        return seen, info | self._advice(None)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        more = {"is_success": float(reward) > 0} if terminated or truncated else self._advice(action)
        return seen, reward, terminated, truncated, info | more

    def _advice(self, taken: int | None) -> dict[str, Any]:
        level: Any = self.unwrapped
        self._plan.added = 0
        try:
            right = self._bot.replan(taken) if self._bot else None
        except (DisappearedBoxError, AssertionError):
            self._bot = right = None
        except _EndlessPlan:
            self._bot = right = None
            warn(
                "BabyAI's bot plans for ever in some episodes of this level. From there on they have no labels, and "
                "nobody answers in them.",
                "teacher_gave_up",
            )
        # The grid's y runs down the screen, and its directions clockwise.
        return {"teacher": right, "pose": (level.agent_pos[0], -level.agent_pos[1], -level.agent_dir * math.pi / 2)}
