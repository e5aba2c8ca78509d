"""The lines that docs/client.md puts into DUET, run among stand-ins for its variables."""

import math
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from askwise import RolloutWriter, read_rollouts
from askwise.monitoring.steering.ladder import cold_gate

PAGE = (Path(__file__).parents[2] / "docs/client.md").read_text()
OBS = [{"instr_id": "1_0", "scan": "lab", "path_id": 1, "viewpoint": "here"}]
LOGITS = np.array([[0.0, -math.inf, 1.0]])  # STOP, the viewpoint where it stands, and another


def follow(name, **names):
    code = re.search(rf"<!-- example: {name} -->\n```python\n(.*?)```", PAGE, re.DOTALL)[1]
    exec(code, {"obs": OBS, "ended": [False], "nav_logits": LOGITS} | names)


def test_the_logged_teacher_is_never_a_visited_viewpoint(tmp_path):
    def teacher(obs, vpids, ended, visited_masks=None):
        return [2 if visited_masks and visited_masks[0][1] else 1]

    agent = SimpleNamespace(args=SimpleNamespace(fusion="dynamic"), _teacher_action=teacher)
    with RolloutWriter(tmp_path / "r.jsonl") as writer:
        follow("duet-log", self=agent, nav_inputs={"gmap_visited_masks": [[0, 1, 0]]}, nav_vpids=[], writer=writer)
    assert read_rollouts(tmp_path / "r.jsonl").right.tolist() == [[False, False, True]]


def test_it_stays_where_the_operator_stopped_it():
    scores, actions = {"earlier": {"stop": 0.4}, "here": {"stop": 0.27}}, [2]
    maps = [SimpleNamespace(node_stop_scores=scores)]
    follow("duet-help", episodes=[cold_gate().episode()], ask_a_person=lambda _: 0, a_t=actions, gmaps=maps)
    assert actions == [0] and max(scores, key=lambda place: scores[place]["stop"]) == "here"
