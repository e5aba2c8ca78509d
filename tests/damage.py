"""Seeded damage to files, for the readers' property tests. $ASKWISE_FUZZ multiplies the number of tries."""

import copy
import gzip
import json
import math
import os
import random

from askwise import InputError

EFFORT = int(os.environ.get("ASKWISE_FUZZ", "1"))
AWKWARD = [
    None, True, 0, -1, 1, 2, 0.5, 1e-320, 1e308, -1e308, 2**31, 2**63, 10**400, math.nan, math.inf, -math.inf,
    "", "x", "1", "\0", "../x", "\ud800", "x" * 300, [], [[]], [None], [0], [-1, 10**30], ["x"], [{}], {}, {"x": {}},
]  # fmt: skip
_REMOVE, _REPEAT = object(), object()
_SPLINTERS = [b"", b"\0", b"\xff", b'"', b",", b";", b"\n", b"\r", b"[", b"{", b"-", b"9" * 25, b"e999", b"nan", b"."]


def _places(value, path=()):
    yield path
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield from _places(item, (*path, key))


def _changed(value, path, new):
    if not path:
        return [value, value] if new is _REPEAT else None if new is _REMOVE else new
    value, key = copy.copy(value), path[0]
    if len(path) == 1 and new is _REMOVE:
        del value[key]
    elif len(path) == 1 and new is _REPEAT and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = _changed(value[key], path[1:], new)
    return value


def damaged_values(content, tries):
    """JSON content with one value replaced, removed or repeated. A long list counts as one place."""
    rng, alike = random.Random(0), {}
    for path in _places(content):
        alike.setdefault(tuple(0 if isinstance(key, int) else key for key in path), []).append(path)
    changes = [(paths, new) for paths in alike.values() for new in (*AWKWARD, _REMOVE, _REPEAT)]
    for paths, new in rng.sample(changes, min(tries * EFFORT, len(changes))):
        yield _changed(content, rng.choice(paths), new)


def damaged_bytes(data, tries):
    """Cut short, or with a few bytes flipped, dropped or put in."""
    rng = random.Random(0)
    for _ in range(tries * EFFORT):
        changed = data[: rng.randrange(len(data))] if rng.random() < 0.1 else data
        for _ in range(rng.choice((1, 1, 3))):
            at = rng.randrange(len(changed) + 1)
            new, width = (rng.randbytes(1), 1) if rng.random() < 0.5 else (rng.choice(_SPLINTERS), rng.randrange(6))
            changed = changed[:at] + new + changed[at + width :]
        yield changed


def damaged_file(path, tries):
    """Both kinds of damage for JSON and JSON Lines, and that to bytes for any file."""
    data = path.read_bytes()
    yield from damaged_bytes(data, tries // 3 if ".json" in path.name else tries)
    text = gzip.decompress(data) if path.suffix == ".gz" else data
    if ".json" in path.suffixes:
        yield from (json.dumps(content).encode() for content in damaged_values(json.loads(text), tries))
    elif ".jsonl" in path.suffixes:
        for lines in damaged_values([json.loads(line) for line in text.splitlines()], tries):
            yield "".join(json.dumps(line) + "\n" for line in (lines if isinstance(lines, list) else [lines])).encode()


def survives(use, cases):
    """Each case gives a result or an `InputError`. Returns how many were refused."""
    crashes, refused = {}, 0
    for case in cases:
        try:
            use(case)
        except InputError:
            refused += 1
        except Exception as error:
            trace = error.__traceback__
            while trace.tb_next:
                trace = trace.tb_next
            crashes.setdefault(f"{trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}", error)
    if crashes:
        found = "".join(f"\n{place}: {error!r:.200}" for place, error in crashes.items())
        raise AssertionError(found) from next(iter(crashes.values()))
    return refused
