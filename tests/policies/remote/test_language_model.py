import base64
import io
import json
import math
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from askwise import InputError
from askwise_policies import STOP, Candidate, Observation, Pose, load_policy
from askwise_policies.remote import language_model
from servers import mock

PROMPT = "Follow: $instruction\nDone: $history\n$options\nGive the letter."
RED, BLUE = (np.full((5, 7, 3), colour, np.uint8) for colour in ((255, 0, 0), (0, 0, 255)))
DOOR, SOFA = Candidate("a", "ahead", (Pose(1),), "a door", None, RED), Candidate("b", "left", (Pose(),), "", None, BLUE)
SEEN = Observation((DOOR, SOFA, STOP), rgb=BLUE)
KEY = "sk-very-secret"


def completion(chances, model="m"):
    top = [{"token": token, "logprob": math.log(chance) if chance else -9999} for token, chance in chances.items()]
    return {"model": model, "choices": [{"logprobs": {"content": [{"top_logprobs": top}]}}]}


def letters(request):
    content = request["messages"][0]["content"]
    text = content if isinstance(content, str) else content[-1]["text"]
    return {option: letter for letter, option in re.findall(r"^([A-Z])\. (.*)", text, re.MULTILINE)}


def knowing(_, request):
    door, sofa, stop = map(letters(request).get, ("ahead: a door", "left", "stop here"))
    return completion({f" {door}": 0.4, door: 0.2, sofa: 0.2, "The": 0.2, stop: 0})


@pytest.fixture
def bundle(tmp_path):
    def write(url, more=(), **settings):
        spec = {"url": f"{url}/v1", "model": "m", "prompt": PROMPT} | settings
        content = {"format": "askwise.bundle", "version": 2, "language_model": spec, **dict(more)}
        (tmp_path / "llm").mkdir(exist_ok=True)
        (tmp_path / "llm" / "manifest.json").write_text(json.dumps(content))
        return tmp_path / "llm"

    return write


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(language_model.time, "sleep", waited.append)
    return waited


def chances(bundle, instruction="Go.", seen=SEEN):
    policy = load_policy(bundle)
    weights = np.exp(policy.infer(policy.reset(instruction), seen).logits)
    return weights / weights.sum()


def test_a_letters_tokens_are_summed_and_the_options_are_shuffled_by_the_step(bundle):
    with mock(knowing) as server:
        for step in (*range(30), 0):
            got = chances(bundle(server.url), seen=Observation(SEEN.candidates, step=step))
            assert got == pytest.approx([0.75, 0.25, 0], abs=1e-9) and got[2] > 0
    places = [letters(request)["left"] for request, _ in server.heard]
    assert min(Counter(places)[letter] for letter in "ABC") >= 5 and server.heard[0][0] == server.heard[-1][0]


def test_the_prompt_holds_what_was_really_done_and_text_stays_text(bundle):
    with mock(knowing) as server:
        policy = load_policy(bundle(server.url, prefill="Answer:", request={"seed": 1, "max_tokens": None}))
        state = policy.infer(policy.reset("Pay $options {0}."), SEEN).state
        for _ in range(2):
            policy.infer(state, Observation(SEEN.candidates, step=1, previous=SOFA))
    request = server.heard[-1][0]
    assert request["messages"][0]["content"].startswith("Follow: Pay $options {0}.\nDone: left\nA. ")
    assert request["messages"][1] == {"role": "assistant", "content": "Answer:"}
    assert request["seed"] == 1 and "max_tokens" not in request


def test_each_picture_goes_with_its_letter(bundle):
    images = {"images": {"height": 2, "width": 3}}

    def shown(pictures):
        with mock(knowing) as server:
            chances(bundle(server.url, images, pictures=pictures))
            with pytest.raises(InputError, match="the observation has none"):
                chances(
                    bundle(server.url, images, pictures=pictures), seen=Observation((Candidate("a", "a", (Pose(),)),))
                )
        parts = server.heard[0][0]["messages"][0]["content"][:-1]
        files = (io.BytesIO(base64.b64decode(part["image_url"]["url"].partition(",")[2])) for part in parts[1::2])
        found = {title["text"]: Image.open(file).getcolors() for title, file in zip(parts[::2], files, strict=True)}
        return found, letters(server.heard[0][0])

    found, letter = shown("candidates")
    red, blue = [(6, (255, 0, 0))], [(6, (0, 0, 255))]
    assert found == {f"Option {letter['ahead: a door']}:": red, f"Option {letter['left']}:": blue}
    assert shown("camera")[0] == {"The view ahead:": blue}


def test_a_short_reply_masks_nothing_and_warns_if_much_is_unknown(bundle):
    with mock(lambda *_: completion({"A": 0.98, "B": 0.015})) as server:
        assert sorted(chances(bundle(server.url))) == pytest.approx([0.005, 0.015, 0.98])
    with mock(lambda *_: completion({"A": 0.6})) as server, pytest.warns(match="too few tokens"):
        assert sorted(chances(bundle(server.url))) == pytest.approx([0.2, 0.2, 0.6])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (completion({" Answer": 0.998, "A": 0.001}), r"only 0\.1% .* ' Answer', at 99\.8%"),
        (completion({"Z": 1}), r"only 0\.0%"),
        (completion({}), "no log-probabilities"),
        ({"model": "m", "choices": [{"logprobs": None}]}, "no log-probabilities"),
        ({"model": "m", "choices": []}, "malformed"),
        (completion({"A": math.nan}), "malformed"),
        (completion({"A": 1}, "m-2025"), "answered as 'm-2025'"),
        ((400, {"error": {"message": "top_logprobs is at most 5"}}, {}), "400: top_logprobs is at most 5"),
        ((429, {"error": "quota"}, {"Retry-After": 3600}), "429: quota"),
    ],
)
def test_an_unusable_reply_is_never_an_action(bundle, reply, cause):
    with mock(lambda *_: reply) as server, pytest.raises(InputError, match=cause):
        chances(bundle(server.url))
    assert len(server.heard) == 1


def test_rate_limits_and_passing_faults_are_waited_out_for_a_while(bundle, waits):
    replies = [(429, b"", {"Retry-After": 7}), (503, b"", {}), (200, b"{", {"Content-Length": 9}), completion({"A": 1})]
    with mock(lambda *_: replies.pop(0)) as server:
        assert chances(bundle(server.url)).max() == pytest.approx(1) and waits == [7, 1, 2]
    with mock(lambda *_: (429, b"slow down", {})) as server, pytest.raises(InputError, match="429: slow down"):
        chances(bundle(server.url, retries=2))
    assert len(server.heard) == 3


def test_the_key_is_sent_and_never_shown_or_saved(askwise, bundle, monkeypatch):
    def even(_, request):
        return completion({letter: 1 / len(letters(request)) for letter in letters(request).values()})

    def roll(url, **settings):
        folder = bundle(url, **{"key_variable": "MY_API_KEY", "concurrency": 3} | settings)
        finished = askwise("rollout", "--houses", 1, "--policy", folder, "-o", "r.jsonl")
        assert KEY not in finished.out + finished.err
        return finished

    with mock(even) as server:
        roll(server.url).refused("$MY_API_KEY is not set")
        monkeypatch.setenv("MY_API_KEY", f"{KEY}\n")
        assert roll(server.url).code == 0 and KEY not in Path("r.jsonl").read_text()
        assert {headers["Authorization"] for _, headers in server.heard} == {f"Bearer {KEY}"}
        roll(server.url, key_variable=KEY).refused("key_variable")
        roll(server.url, api_key=KEY).refused("not a known key")
        assert askwise("policy", "check", bundle(server.url)).code == 0 and not server.heard[-1][1]["Authorization"]
    for echo in ((401, {"error": {"message": f"Bad key {KEY}"}}, {}), KEY.encode(), {"model": "m", "choices": KEY}):
        with mock(lambda *_, echo=echo: echo) as server:
            roll(server.url).refused("<secret>")


def test_the_fingerprint_follows_the_prompt_and_not_the_address(bundle):
    with mock(knowing) as one, mock(knowing) as other:
        same = {load_policy(bundle(server.url, retries=n)).fingerprint for n, server in enumerate((one, other))}
        changes = ({"prompt": PROMPT + " "}, {"model": "n"}, {"prefill": "A"}, {"request": {"temperature": 2}})
        assert len(same) == 1 and len(same | {load_policy(bundle(one.url, **c)).fingerprint for c in changes}) == 5


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"prompt": "$instruction"}, r"must hold \$options"),
        ({"prompt": "$instruction $options $5"}, "be doubled"),
        ({"pictures": "camera"}, "needs 'images'"),
        ({"request": {"model": "n"}}, "may not set 'model'"),
        ({"more": {"version": 1}}, "needs 'version': 2"),
    ],
)
def test_a_manifests_slips(bundle, settings, cause):
    with mock(knowing) as server, pytest.raises(InputError, match=cause):
        load_policy(bundle(server.url, **settings))


def test_chunks_take_the_place_of_the_observations_candidates(bundle):
    with mock(lambda _, request: completion({letters(request)["forward 75 cm"]: 1})) as server:
        policy = load_policy(bundle(server.url, chunks=["stop", "Forward 75 cm", "left 30 degrees"]))
        logits, _, candidates = policy.infer(policy.reset("Go."), SEEN)
        assert candidates[logits.argmax()].path == (Pose(0.75),) and candidates[0].stop
        for chunks, cause in ((["forward 1 m"], "must hold 'stop'"), (["stop", "jump"], "'jump' is no move")):
            with pytest.raises(InputError, match=cause):
                load_policy(bundle(server.url, chunks=chunks))


def truncating(_, request):
    """A server whose model ships with a top_k of 1."""
    if request.get("top_k", 1) == 1:
        return completion({"A": 1, "!": 0, "#": 0})
    return completion({"A": 0.5, "B": 0.3, "C": 0.2})


def test_a_servers_own_sampling_limits_are_lifted_or_its_reply_is_refused(bundle):
    with mock(truncating) as server:
        assert sorted(chances(bundle(server.url))) == pytest.approx([0.2, 0.3, 0.5])
        with pytest.raises(InputError, match="top_k or top_p"):
            chances(bundle(server.url, request={"top_k": None}))
    with mock(lambda *_: completion({"A": 1})) as server, pytest.warns(match="top_k or top_p"):
        chances(bundle(server.url))


def test_keys_that_a_server_refuses_are_dropped_or_renamed_once(bundle):
    def strict(path, request):
        if unknown := sorted({"top_k", "min_p"} & request.keys()):
            return 400, {"error": {"message": f"Unknown parameter: '{unknown[0]}'."}}, {}
        if "max_tokens" in request:
            return 400, {"error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens'."}}, {}
        return knowing(path, request)

    with mock(strict) as server:
        policy = load_policy(bundle(server.url))
        for _ in range(2):
            assert policy.infer(policy.reset("Go."), SEEN).logits.argmax() == 0
        last = server.heard[-1][0]
        assert len(server.heard) == 5 and (last["max_completion_tokens"], last["top_p"]) == (1, 1)
        with pytest.raises(InputError, match="Unknown parameter: 'top_k'"):
            chances(bundle(server.url, request={"top_k": 0}))
