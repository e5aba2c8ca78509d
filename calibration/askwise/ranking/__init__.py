"""Conformal Elo (Kargi and Salinas 2026): ratings from a cheap judge, with intervals on the human scale."""

from askwise.ranking.battles import Battles
from askwise.ranking.calibration import RankCalibration, Rating
from askwise.ranking.episodes import battles_from_rollouts
from askwise.ranking.leaderboard import Leaderboard, joint_ratings, rank
from askwise.ranking.reading import read_battles

__all__ = [
    "Battles", "Leaderboard", "RankCalibration", "Rating",
    "battles_from_rollouts", "joint_ratings", "rank", "read_battles",
]  # fmt: skip
