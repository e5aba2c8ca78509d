"""Least squares for the fitted rule's network."""

import numpy as np

from askwise.conformal.asking.rules import GainNetwork

_HIDDEN = 16
_DECAY = 4.0  # against the summed squared error, so that it fades as the data grows. At 1, a hundred routes overfit
_DIGITS = 5  # assisted rollouts repeat the rule on every line


class GainRegression:
    """Fits the network, each time from the last fit's weights. The first `features` set the inputs' scale."""

    def __init__(self, features: np.ndarray, seed: int) -> None:
        self._mean, self._scale = features.mean(axis=0), np.maximum(features.std(axis=0), 0.2)
        self._weights = np.random.default_rng(seed).normal(0, 0.1, (features.shape[1] + 2) * _HIDDEN + 1)

    def fit(self, features: np.ndarray, gains: np.ndarray, shares: np.ndarray, iterations: int) -> GainNetwork:
        """Fit the network to these gains, with the rows weighted by `shares`."""
        from scipy.optimize import minimize  # slow to import, and the simulator node has no use for it

        inputs = np.column_stack([(features - self._mean) / self._scale, np.ones(len(features))])
        data = tuple(values.astype(np.float32) for values in (inputs, gains, shares))
        options = {"maxiter": iterations}
        self._weights = minimize(_loss, self._weights, data, "L-BFGS-B", jac=True, options=options).x
        hidden, output, bias = _unpack(self._weights)
        return GainNetwork(
            hidden=(hidden[:-1] / self._scale[:, None]).round(_DIGITS).tolist(),
            hidden_bias=(hidden[-1] - (self._mean / self._scale) @ hidden[:-1]).round(_DIGITS).tolist(),
            output=output.round(_DIGITS).tolist(),
            output_bias=round(float(bias[0]), _DIGITS),
        )


def _unpack(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return weights[: -_HIDDEN - 1].reshape(-1, _HIDDEN), weights[-_HIDDEN - 1 : -1], weights[-1:]


def _loss(weights: np.ndarray, inputs: np.ndarray, gains: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
    hidden, output, bias = _unpack(weights.astype(inputs.dtype))
    activity = np.tanh(inputs @ hidden)
    errors = activity @ output + bias - gains
    slopes = 2 * shares * errors
    inner = (inputs.T @ (slopes[:, None] * (1 - activity**2))) * output
    gradient = np.concatenate([inner.ravel(), slopes @ activity, [slopes.sum()]]).astype(np.float64)
    gradient[:-1] += 2 * _DECAY * weights[:-1]
    return float((shares * errors**2).sum(dtype=np.float64) + _DECAY * weights[:-1] @ weights[:-1]), gradient
