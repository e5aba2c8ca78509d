"""`certify` goes on after a kill, and plays no episode to its end twice."""

from pathlib import Path

import pytest

from askwise import Calibration
from askwise.certification.play_log import PlayLog
from askwise_sim.live_episode import LiveEpisode

CERTIFY = ("certify", "--houses", 12, "--success", 0.7, "--delta", 0.2, "--alpha", 0.3, "--families", "confidence")


def test_a_killed_certification_goes_on_to_the_same_file(askwise, monkeypatch):
    endings, add, metrics = [], PlayLog.add, LiveEpisode.metrics
    limits = []  # the counts of plays at which it is yet to be killed

    def add_and_die(log, *arguments, **options):
        add(log, *arguments, **options)
        if limits and log.plays >= limits[0]:
            limits.pop(0)
            raise MemoryError("killed")

    monkeypatch.setattr(PlayLog, "add", add_and_die)
    monkeypatch.setattr(LiveEpisode, "metrics", lambda live: endings.append(live.episode.id) or metrics(live))
    whole = askwise(*CERTIFY, "-o", "whole.json", "--json").json()
    assert whole["plays"] == len(endings) == round(60 * whole["plays_per_episode"]) and not whole["resumed"]
    endings.clear()
    limits += [10, 35, whole["plays"] - 3]  # twice while the trees grow, and while the sets are calibrated
    for _ in range(3):
        askwise(*CERTIFY, "-o", "c.json").refused("killed")
    askwise(*CERTIFY, "-o", "c.json", "--max-steps", 9).refused("c.json.partial", "max_steps", "remove the file")
    result = askwise(*CERTIFY, "-o", "c.json", "--json").json()
    assert result["resumed"] == whole["plays"] - 3 and result["tests"] == whole["tests"]
    assert result["plays"] == whole["plays"] == len(endings) and not Path("c.json.partial").exists()
    made, expected = Calibration.load("c.json"), Calibration.load("whole.json")
    assert made.certificate == expected.certificate and made.sample.scores == pytest.approx(
        expected.sample.scores, abs=1e-5
    )
