"""Autostep TD(λ) with accumulating traces in plain float64 NumPy, as a baseline."""

import numpy as np

THRESHOLD = 1e-8


class Learner:
    def __init__(self, size: int, gamma: float, lam: float, alpha: float = 0.1) -> None:
        self.gamma, self.decay, self.floor = gamma, gamma * lam, 1e-10 / size
        self.weights, self.meta_trace, self.trace = np.zeros((3, size))
        self.alpha, self.normalizer = np.full(size, alpha), np.ones(size)
        self.traced = np.zeros(0, int)

    def dense(self, x: np.ndarray, reward: float, x_next: np.ndarray) -> float:
        error = reward + self.gamma * self.weights @ x_next - self.weights @ x
        self.trace = self.decay * self.trace + x
        self._adapt(slice(None), x, error)
        return error

    def sparse(self, x: np.ndarray, reward: float, x_next: np.ndarray) -> float:
        """For distinct indices. It touches the traced features alone."""
        error = reward + self.gamma * self.weights[x_next].sum() - self.weights[x].sum()
        traced = np.concatenate([x[self.trace[x] == 0], self.traced])
        self.trace[traced] *= self.decay
        before = self.trace[traced]
        self.trace[x] += 1
        after = self.trace[traced]
        kept = after > THRESHOLD
        self.trace[traced[~kept]] = 0
        self.traced = traced[kept]
        self._adapt(self.traced, (after != before)[kept], error)
        return error

    def _adapt(self, part: slice | np.ndarray, x: np.ndarray, error: float) -> None:
        trace, meta_trace = self.trace[part], self.meta_trace[part]
        alpha, normalizer = self.alpha[part], self.normalizer[part]
        gradient, activity = error * trace * meta_trace, np.abs(trace * x)
        size = np.abs(gradient)
        faded = normalizer + alpha * activity / 1000 * (size - normalizer)
        normalizer = np.maximum(np.maximum(size, faded), self.floor)
        alpha = np.maximum(alpha * np.exp(0.01 * gradient / normalizer), self.floor)
        alpha = np.where(x != 0, alpha / max(alpha @ activity, 1), alpha)
        change = alpha * error * trace
        self.weights[part] += change
        self.meta_trace[part] = meta_trace + change - alpha * activity * meta_trace
        self.alpha[part], self.normalizer[part] = alpha, normalizer
