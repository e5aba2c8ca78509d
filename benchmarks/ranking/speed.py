"""A fit with 100 resamples on 1M battles and 100 models, against evalica in the same run. Times are CPU seconds."""

import time
from collections.abc import Callable
from typing import Any

import evalica
import numpy as np

from askwise.ranking import Battles, joint_ratings, rank
from askwise.ranking.bradley_terry import ELO_MEAN, ELO_SCALE
from benchmarks.ranking.arenas import Arena

RESAMPLES, PEER_RESAMPLES = 100, (2, 12)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def main() -> None:
    drawn = Arena(models=100, battles_each=20_000).draw(np.random.default_rng(0))
    xs, ys = ([drawn.models[index] for index in side] for side in (drawn.a, drawn.b))
    winners = [{1: evalica.Winner.X, 0: evalica.Winner.Y, 0.5: evalica.Winner.Draw}[v] for v in drawn.human.tolist()]

    def peer(resamples: int) -> Any:
        method: Any = evalica.bradley_terry
        return evalica.bootstrap(
            method, xs, ys, winners, n_resamples=resamples, bootstrap_method="percentile", random_state=0
        )

    few, more = PEER_RESAMPLES
    short, (long, theirs) = timed(lambda: peer(few))[0], timed(lambda: peer(more))
    whole = long + (RESAMPLES - more) * (long - short) / (more - few)
    print(f"evalica {evalica.__version__}: {short:.1f} s for {few} resamples and {long:.1f} s for {more},")
    print(f"  so about {whole:.0f} s for {RESAMPLES} (extrapolated)")
    # Both start from lists of names and the same outcomes.
    hard, ours = timed(lambda: joint_ratings(Battles.from_columns(xs, ys, verdict=drawn.human), None, RESAMPLES))
    logs = np.log(theirs.result.scores)
    elos = ELO_MEAN + ELO_SCALE * (logs - logs.mean())
    apart = max(abs(elo - elos[name]) for name, (elo, _) in ours.items())
    print(f"Askwise, the same work: {hard:.2f} s, {whole / hard:.0f} times faster; ratings within {apart:.3f} Elo")
    soft = timed(lambda: joint_ratings(Battles.from_columns(xs, ys, gap=drawn.gap), 0.6, RESAMPLES))[0]
    print(f"Askwise, soft targets: {soft:.2f} s, {whole / soft:.0f} times faster")
    print(f"Askwise, the whole of `rank` with auto: {timed(lambda: rank(drawn))[0]:.0f} s")


if __name__ == "__main__":
    main()
