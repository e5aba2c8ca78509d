"""Made-up rollouts for tests."""

import json

import numpy as np

from askwise.rollouts.records import from_records


def random_episodes(count, seed=0, per_route=1, awkward=True):
    """Ragged steps whose difficulty is shared within an episode. `awkward` adds masks, ties and missing labels."""
    rng = np.random.default_rng(seed)
    episodes = []
    for number in range(count):
        skill, steps = rng.uniform(0.5, 4), []
        for position in range(rng.integers(1, 8)):
            logits = rng.normal(size=rng.integers(2, 12))
            teacher = int(rng.integers(len(logits)))
            logits[teacher] += skill
            values, label = logits.tolist(), teacher
            if awkward:
                values = logits.round(int(rng.choice([0, 6]))).tolist()
                other = (teacher + 1) % len(values)
                draw = rng.random()
                if draw < 0.2:
                    values[other] = None
                elif draw < 0.4:
                    label = [teacher, other]
                elif draw < 0.5 and position:
                    label = None
            steps.append({"logits": values, "teacher": label})
        route = number // per_route
        episodes.append(
            {"episode": f"{seed}-{number}", "scene": f"s{route % 4}", "route": f"{seed}-{route}", "steps": steps}
        )
    return episodes


def in_memory(episodes):
    return from_records(((f"line {number}", episode) for number, episode in enumerate(episodes, 1)), "test")


def write_lines(path, episodes):
    path.write_text("".join(json.dumps(episode) + "\n" for episode in episodes))
    return path


def with_teacher_probabilities(values):
    """One-step episodes whose unweighted THR scores are 1 - value."""
    return [{"steps": [{"probs": [float(value), 1 - float(value)], "teacher": 0}]} for value in values]
