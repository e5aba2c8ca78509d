"""Fit a model, or give a fitted one new formulas.

The selector is an MLP with straight-through Gumbel-softmax, whose temperature falls along a cosine. The linear form
trains with L1 on the standardised weights, prunes the small ones, and fine-tunes. The symbolic form trains with
placeholder MLPs, searches on each expert's rows for the target or the placeholder's logits, simplifies, and fine-tunes
the selector, the encoder and the constants. Adapting repeats the search and the constants.

It differs from the published method in these ways:

- A regression starts from a mixture of regressions on the true concepts, and a classification from a pull towards equal
  shares. The mixture's likelihood then hands over to the sampled expert's loss.
- The task loss does not flow into the predicted concepts, which would bend them to carry the answer.
- A regression's formulas are fitted on the true concepts, so that the encoder's errors do not bias their constants.
- A classifier's experts learn a little from each other's rows, so that a misrouted case is not lost.
- A node stays in a symbolic formula only if it lowers the error by 1%.
"""

import copy
import hashlib
from collections.abc import Sequence

import numpy as np
import torch

from askwise.concepts.clustering import first_shares
from askwise.concepts.data import ConceptData
from askwise.concepts.description import Concept, Description, Expert, Form
from askwise.concepts.expressions import Expression, check_operators, linear
from askwise.concepts.model import ConceptModel, evaluate_all
from askwise.concepts.networks import PRUNED_AT, FixedExperts, LinearExperts, Network, Placeholders, tensor
from askwise.concepts.search import Regression
from askwise.concepts.training import Trainer, mixed_concepts, placeholder_logits, tune_logits
from askwise.errors import InputError, import_extra, warn

DEFAULT_OPERATORS = ("add", "sub", "mul", "div")
_LEAST_ROWS = 5  # for each expert
_Formulas = list[list[Expression]]  # by expert, then by output


def fit_concepts(
    data: ConceptData,
    experts: int = 2,
    form: Form = "linear",
    operators: Sequence[str] | None = None,
    *,
    encoder: torch.nn.Module | None = None,
    hidden: int = 64,
    steps: int = 1500,
    l1: float = 1e-3,
    effort: float = 1.0,
    seed: int = 0,
) -> ConceptModel:
    """Fit a mixture of concept bottleneck experts.

    A network predicts the concepts and selects an expert. That expert's formula turns the concepts into the result.

    Args:
        data: The training cases.
        experts: The number of experts. One that gets too few rows is dropped, with a warning.
        form: "linear" for weighted sums, or "symbolic" to search for formulas.
        operators: Those that symbolic formulas may use. By default, add, sub, mul and div.
        encoder: Turns a batch of inputs into features for the concepts and the selector. A copy of it is trained.
        hidden: The width of the network's hidden layers.
        steps: The steps of gradient descent.
        l1: The penalty on a linear formula's weights. A higher one leaves fewer terms.
        effort: Multiplies the length of the symbolic search.
        seed: Seeds the training and the search.
    """
    if form not in ("linear", "symbolic"):
        raise InputError(f"the form must be linear or symbolic, not {form!r}.")
    allowed = check_operators(DEFAULT_OPERATORS if operators is None else operators)
    if form == "linear" and operators is not None:
        raise InputError("operators are for the symbolic form. Choose that form, or leave them out.")
    if min(experts, hidden, steps) < 1 or not (0 <= l1 < np.inf and 0 < effort < np.inf):
        raise InputError("experts, hidden and steps must be at least 1, effort above 0, and l1 at least 0.")
    if len(data) < _LEAST_ROWS * experts:
        raise InputError(
            f"{len(data)} training rows would leave one of {experts} experts with no data to speak of: "
            f"each needs {_LEAST_ROWS}. Give more rows or fewer experts."
        )
    for needed in ("onnx", "pyoperon.sklearn") if form == "symbolic" else ("onnx",):
        import_extra(needed, "concepts")  # now, and not after the training
    import_extra("onnxruntime", "cpu")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        terms = allowed if form == "symbolic" else ()
        guess = None if data.classes else first_shares(data.concepts, data.target, experts, terms, seed)
        trainer = Trainer(Network(data, experts, hidden, copy.deepcopy(encoder)), data, guess)
        if form == "linear":
            formulas = _linear(trainer, data, steps, l1)
        else:
            formulas = _symbolic(trainer, data, steps, allowed, effort, seed)
    kept, predicted, routes = _drop_idle(trainer.network, data)
    formulas = [formulas[number] for number in kept]
    if form == "symbolic":
        formulas = _tuned(formulas, data, predicted, routes, allowed, seed)
    elif not data.classes:
        formulas = [[_refitted_line(f, data, routes == number, seed)] for number, (f,) in enumerate(formulas)]
    if len(formulas) < experts:
        warn(
            f"{experts - len(formulas)} of the {experts} experts got no data (under {_LEAST_ROWS} rows), so the model "
            f"has {len(formulas)}. Ask for fewer experts, or try another seed.",
            "idle_experts",
        )
    network = trainer.network.to_onnx(data.inputs[:2])
    description = Description(
        form=form,
        operators=allowed if form == "symbolic" else ("add", "mul"),
        target=data.target_name,
        classes=data.classes,
        input_shape=data.inputs.shape[1:],
        inputs=data.input_names,
        concepts=tuple(Concept(name=n, binary=bool(b)) for n, b in zip(data.concept_names, data.binary, strict=True)),
        experts=_experts(formulas, routes),
        network_sha256=hashlib.sha256(network).hexdigest(),
    )
    return ConceptModel(description, network)


def adapt_concepts(
    model: ConceptModel, data: ConceptData, operators: Sequence[str], *, effort: float = 1.0, seed: int = 0
) -> ConceptModel:
    """Give a fitted model new formulas within other operators. Its encoder and selector do not change.

    Args:
        model: The fitted model.
        data: Cases like those that it was fitted on.
        operators: Those that the new formulas may use.
        effort: Multiplies the length of the search.
        seed: Seeds the search.
    """
    allowed, old = check_operators(operators), model.description
    model.check(data)
    if not 0 < effort < np.inf:
        raise InputError("effort must be above 0.")
    predicted, routes = model.encode(data.inputs)
    concepts, formulas = mixed_concepts(data, predicted, np.random.default_rng(seed)), []
    shares = [routes == number for number in range(len(old.experts))]
    for number, rows in enumerate(shares):
        if rows.sum() < _LEAST_ROWS:
            raise InputError(
                f"expert {number} gets no data to speak of ({rows.sum()} rows, and it needs {_LEAST_ROWS}). "
                "Give data like that which the model was fitted on."
            )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        for rows, expert in zip(shares, old.experts, strict=True):
            if data.classes:
                logits = placeholder_logits(concepts[rows], data.target[rows], _outputs(data), 400)
                formulas.append(_search_logits(data, concepts[rows], logits, allowed, effort, seed))
            else:
                formulas.append([_regression(data, rows, seed).search(allowed, effort, expert.expressions)])
    experts = _experts(_tuned(formulas, data, predicted, routes, allowed, seed), routes)
    return ConceptModel(
        old.model_copy(update={"form": "symbolic", "operators": allowed, "experts": experts}), model.network
    )


def _outputs(data: ConceptData) -> int:
    return len(data.classes) if len(data.classes) > 2 else 1


def _experts(formulas: _Formulas, routes: np.ndarray) -> tuple[Expert, ...]:
    return tuple(Expert(expressions=tuple(f), share=float(np.mean(routes == n))) for n, f in enumerate(formulas))


def _regression(data: ConceptData, rows: np.ndarray, seed: int) -> Regression:
    """Fit on the true concepts, so that the encoder's errors do not bias the constants."""
    return Regression(data.concept_names, data.concepts[rows].astype(float), data.target[rows].astype(float), seed)


def _drop_idle(network: Network, data: ConceptData) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Drop experts with too few rows. Returns the others' indices, the predicted concepts and each row's expert."""
    kept = np.flatnonzero(np.bincount(network.encode(data)[1]) >= _LEAST_ROWS)
    network.kept = network.kept[kept]
    return kept, *network.encode(data)


def _linear(trainer: Trainer, data: ConceptData, steps: int, l1: float) -> _Formulas:
    shape = (len(trainer.network.kept), len(data.concept_names), _outputs(data))
    experts = LinearExperts(*shape, l1, gain=4.0 if data.classes else 1.0)
    trainer.start(experts)
    trainer.train(experts, steps)
    experts.prune()
    trainer.train(experts, steps // 4, tuning=True)
    return experts.formulas(data.concept_names, trainer.network.scale, trainer.target_scale)


def _refitted_line(line: Expression, data: ConceptData, rows: np.ndarray, seed: int) -> Expression:
    """Refit a linear formula without the penalty, which biases its weights, and prune it once more."""
    regression, spreads = (
        _regression(data, rows, seed),
        dict(zip(data.concept_names, data.concepts.std(axis=0), strict=True)),
    )
    names = [name for name in data.concept_names if name in line.concepts]
    *weights, bias = regression.refit(line).constants
    least = PRUNED_AT * data.target.std()
    kept = [weight * (abs(weight) * spreads[name] > least) for name, weight in zip(names, weights, strict=True)]
    return regression.refit(linear(names, kept, bias))


def _search_logits(
    data: ConceptData, concepts: np.ndarray, logits: np.ndarray, operators: Sequence[str], effort: float, seed: int
) -> list[Expression]:
    if logits.shape[1] > 1:  # what all classes share changes no probability
        logits = logits - logits.mean(axis=1, keepdims=True)
    return [Regression(data.concept_names, concepts, column, seed).search(operators, effort) for column in logits.T]


def _symbolic(
    trainer: Trainer, data: ConceptData, steps: int, operators: Sequence[str], effort: float, seed: int
) -> _Formulas:
    network, names = trainer.network, data.concept_names
    placeholders = Placeholders(len(network.kept), len(names), _outputs(data))
    trainer.train(placeholders, steps)

    kept, predicted, routes = _drop_idle(network, data)
    concepts = mixed_concepts(data, predicted, np.random.default_rng(seed)) if data.classes else data.concepts
    outputs = placeholders(network.scale(tensor(concepts))).detach()[:, kept]
    formulas = []
    for number in range(len(kept)):
        rows = np.flatnonzero(routes == number)
        if data.classes:
            logits = outputs[rows, number].double().numpy()
            formulas.append(_search_logits(data, concepts[rows], logits, operators, effort, seed))
            continue
        if len(kept) > 1:  # the rows that the placeholder fits worst are likely another expert's
            misses = np.abs(trainer.target_scale.undo(outputs[rows, number, 0]).numpy() - data.target[rows])
            rows = rows[misses <= np.quantile(misses, 0.8)]
        formulas.append([_regression(data, rows, seed).search(operators, effort)])

    if len(kept) > 1 and not data.classes:
        _search_again(formulas, data, routes, operators, effort, seed)

    trainer.train(FixedExperts(formulas, names, network.scale, trainer.target_scale), steps // 3, tuning=True)
    return formulas


def _search_again(
    formulas: _Formulas, data: ConceptData, routes: np.ndarray, operators: Sequence[str], effort: float, seed: int
) -> None:
    """A placeholder can serve two laws at once. Each expert now sheds the rows that another's formula fits better."""
    for number, expert in enumerate(formulas):
        values = evaluate_all([formula for (formula,) in formulas], data.concept_names, data.concepts.astype(float))
        nearest = np.nan_to_num(np.abs(values - data.target[:, None]), nan=np.inf).argmin(axis=1)
        own = (routes == number) & (nearest == number)
        if _LEAST_ROWS <= own.sum() < 0.9 * np.sum(routes == number):
            expert[0] = _regression(data, own, seed).search(operators, effort, expert)


def _tuned(
    formulas: _Formulas,
    data: ConceptData,
    predicted: np.ndarray,
    routes: np.ndarray,
    operators: Sequence[str],
    seed: int,
) -> _Formulas:
    """Fit each expert's constants to the rows that are finally routed to it."""
    concepts, tuned = mixed_concepts(data, predicted, np.random.default_rng(seed)), []
    for number, expert in enumerate(formulas):
        rows = routes == number
        if data.classes:
            tuned.append(tune_logits(expert, data.concept_names, concepts[rows], data.target[rows]))
        else:
            tuned.append([_regression(data, rows, seed).tidy(expert[0], operators)])
        if invalid := np.isnan(evaluate_all(tuned[-1], data.concept_names, predicted[rows])).any(axis=1).sum():
            warn(
                f"expert {number} has no valid result for {invalid} of its {rows.sum()} training rows.",
                "invalid_results",
            )
    return tuned
