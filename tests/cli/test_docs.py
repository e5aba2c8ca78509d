"""Runs the code blocks of the docs that are marked `<!-- test: NAME -->`, exactly as printed."""

import re
import shlex
from pathlib import Path

import pytest
import torch

from askwise import read_rollouts

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {}
for page in PAGES:
    for name, language, code in re.findall(r"<!-- test: (\S+) -->\n```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        EXAMPLES.setdefault(f"{page.stem}/{name}", []).append((language, code))


def follow(example, askwise, **names):
    """Returns the result of the last command."""
    finished = None
    for language, code in EXAMPLES[example]:
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            finished = askwise(*arguments)
            assert program == "askwise" and finished.code == 0, (line, finished.err)
    return finished


def test_a_second_policy_is_exported_calibrated_and_run(askwise):
    torch.manual_seed(0)
    result = follow("policies/export", askwise).json()
    assert result["episodes"] == 25 and result["asks_per_episode"] > 1 and result["success_rate"] > 0.7


def test_a_users_own_loop(askwise):
    def steps(numbers):
        obs = [{"instr_id": f"{i}_0", "scan": "lab", "path_id": i} for i in numbers]
        for step in range(3):
            yield obs, torch.randn(len(obs), 4), torch.randint(4, (len(obs),)), [step > i % 3 for i in numbers]

    def batches():
        return steps(range(12)), steps([*range(12, 20), 4, 14, 0, 19])  # the loader wraps round

    torch.manual_seed(0)
    asked = []
    follow(
        "calibration/own-loop", askwise, your_validation_loop=batches, ask_a_person=lambda a: asked.extend(a) or a[0]
    )
    assert read_rollouts("rollouts.jsonl.gz").lengths.tolist() == [1 + i % 3 for i in range(20)]
    assert asked[:2] == [0, 1] and 2 not in asked


TESTED_APART = {"policies/export", "calibration/own-loop", "tutorial/tutorial", "tutorial/logits"}


@pytest.mark.parametrize("example", sorted(EXAMPLES.keys() - TESTED_APART))
def test_other_examples(askwise, example):
    follow(example, askwise)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
