"""The tutorial, followed as it is printed. No step may warn, and each must show what the page says that it shows."""

import re
import shlex
from pathlib import Path

import pytest

from askwise_client import PolicyServer
from servers import running

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()


def blocks(name):
    return re.findall(rf"<!-- \w+: {name} -->\n *```(\w+)\n(.*?)```", PAGE, re.DOTALL)


def printed(askwise, code):
    """What each command printed."""
    outputs = []
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line)
        finished = askwise(*arguments)
        assert program == "askwise" and finished.code == 0 and "warning" not in finished.err, (line, finished.err)
        outputs.append(finished.out)
    return outputs


def figure(output, name):
    return float(re.search(rf"^{name}\b[^\d\n]*([\d.]+)", output, re.MULTILINE)[1])


def test_the_six_steps(askwise):
    outputs = printed(askwise, "".join(code for _, code in blocks("tutorial")))
    alone, _, tested, evaluated, helped, certified, steered, learning, learnt, places = outputs

    assert figure(alone, "success rate") == pytest.approx(0.83, abs=0.02)
    assert figure(evaluated, "episode coverage") == pytest.approx(0.91, abs=0.01)
    assert figure(tested, "success rate") == pytest.approx(0.80, abs=0.02)
    assert figure(helped, "success rate") == pytest.approx(0.97, abs=0.02)
    assert figure(evaluated, "asks per episode") > figure(helped, "asks per episode") == pytest.approx(1.5, abs=0.15)
    assert float(re.search(r"about ([\d.]+) asks", certified)[1]) == pytest.approx(0.8, abs=0.15)
    assert figure(steered, "arrival rate") == pytest.approx(0.9, abs=0.015)
    assert figure(steered, "asks per episode") == pytest.approx(1.1, abs=0.2)
    assert figure(learning, "asks per episode") == pytest.approx(0.85, abs=0.2)
    assert figure(learnt, "asks per episode") == pytest.approx(0.1, abs=0.1) and figure(learnt, "arrival rate") == 1
    assert len(places.splitlines()) > 10 and Path("report.html").exists() and Path("steered.html").exists()


@pytest.mark.filterwarnings("error::askwise.AskwiseWarning")
def test_a_readers_own_logits(askwise):
    names = {}
    for language, code in blocks("logits"):
        if language == "python":
            exec(code, names)
        else:
            assert "at least 0.9" in printed(askwise, code)[0]
    assert names["decision"].ask and list(names["decision"].actions) == [0, 1]


def test_a_readers_own_server(askwise):
    ((_, script),), ((_, commands),) = blocks("serve"), blocks("served")
    names = {}
    exec(script.replace("port=8470", "port=0").replace("server.serve_forever()", ""), names)
    assert isinstance(names["server"], PolicyServer)
    with running(names["server"]) as server:
        checked, steered = printed(askwise, commands.replace("http://localhost:8470", server.url))
    assert "passed" in checked and "my-policy-1" in checked
    assert figure(steered, "asks per episode") > figure(steered, "steps per episode") / 2
