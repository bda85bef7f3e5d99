"""Every algorithm written the slow, obvious way. Each returns its scores on the training rows."""

import numpy as np
from scipy.special import expit, softmax


def candidate_splits(X, rows):
    """Masks of the rows that go left, from the lowest feature and threshold."""
    for values in X[rows].T:
        missing = np.isnan(values)
        for threshold in np.unique(values[~missing]):
            for left in ((values <= threshold) | missing, values <= threshold):
                if not left.all():
                    yield left


def grow(X, score, max_depth, max_leaves=None, allowed=lambda rows: True, impure=None):
    """The rows of each leaf. Given `impure`, such a node splits even at zero gain."""

    def best_split(rows, depth):
        best = (-np.inf, None, None)
        if depth == max_depth or (impure and not impure(rows)):
            return best
        for left in candidate_splits(X, rows):
            if allowed(rows[left]) and allowed(rows[~left]):
                gain = score(rows[left]) + score(rows[~left]) - score(rows)
                if gain > best[0] + 1e-12:
                    best = (gain, rows[left], rows[~left])
        return best if impure or best[0] > 1e-12 else (-np.inf, None, None)

    everything = np.arange(len(X))
    leaves = [(everything, 0, best_split(everything, 0))]
    while len(leaves) != max_leaves:
        position = max(range(len(leaves)), key=lambda at: leaves[at][2][0])
        _, depth, (_, left, right) = leaves[position]
        if left is None:
            break
        del leaves[position]
        leaves += [(rows, depth + 1, best_split(rows, depth + 1)) for rows in (left, right)]
    return [rows for rows, _, _ in leaves]


CRITERIA = {
    "error": np.max,
    "gini": lambda W: (W**2).sum() / W.sum(),
    "exponential": lambda W: -2 * np.sqrt(W.prod()),
}


def adaboost(X, y, weights, n_rounds, depth, criterion, rate=1.0, real=False):
    K, smoothing = y.max() + 1, 0.5 / weights.sum()
    f, errors = np.zeros((len(y), K)), []
    for _ in range(n_rounds):
        w = weights * np.exp(-f[np.arange(len(y)), y] / (K - 1))
        w /= w.sum()

        def by_class(rows, w=w):
            return np.bincount(y[rows], w[rows], K)

        leaves = grow(
            X,
            lambda rows: CRITERIA[criterion](by_class(rows)),
            depth,
            impure=lambda rows: len(set(y[rows])) > 1,
        )
        predicted = np.empty(len(y), int)
        for rows in leaves:
            predicted[rows] = np.argmax(by_class(rows) >= by_class(rows).max() - 1e-13)
        error = w[predicted != y].sum()
        if error == 0 or error >= 1 - 1 / K - 1e-12:
            break
        errors.append(error)
        if real:
            for rows in leaves:
                logs = np.log(by_class(rows) + smoothing)
                f[rows] += rate * (K - 1) * (logs - logs.mean())
        else:
            alpha = rate * np.log((1 - error) / error * (K - 1))
            coded = np.where(predicted[:, None] == np.arange(K), 1, -1 / (K - 1))
            f += alpha * (K - 1) ** 2 / K * coded
    return (f[:, 1] if K == 2 else f), np.array(errors)


def gradient_boosting(
    X, y, weights, *, n_estimators, max_depth, learning_rate, criterion, l2_regularization,
    min_child_weight, min_samples_leaf, max_delta_step, max_leaf_nodes, multiclass=None,
):  # fmt: skip
    """From zero scores: log loss if `multiclass` is given, and squared error if not."""
    K = y.max() + 1 if multiclass else 0
    f = np.zeros((len(y), K if K > 2 else 1))
    truth = y[:, None] == np.arange(K) if K > 2 else y[:, None]
    trees = [[k] for k in range(K)] if K > 2 and multiclass == "per_class" else [slice(None)]
    for _ in range(n_estimators):
        p = softmax(f, axis=1) if K > 2 else expit(f) if K else f.copy()
        residuals = weights[:, None] * (truth - p)
        hessians = weights[:, None] * (p * (1 - p) if K else np.ones_like(p))
        for scores in trees:
            r, h = residuals[:, scores], hessians[:, scores]
            H, penalty = (
                (h.mean(axis=1), l2_regularization) if criterion == "newton" else (weights, 0)
            )
            leaves = grow(
                X,
                lambda rows, r=r, H=H, penalty=penalty: (
                    (r[rows].sum(axis=0) ** 2).sum() / (H[rows].sum() + penalty)
                ),
                max_depth,
                max_leaf_nodes,
                lambda rows, H=H: (
                    H[rows].sum() >= min_child_weight and len(weights[rows]) >= min_samples_leaf
                ),
            )
            update = np.zeros_like(r)
            for rows in leaves:
                step = r[rows].sum(axis=0) / (h[rows].sum(axis=0) + l2_regularization)
                step = np.clip(step, -(max_delta_step or np.inf), max_delta_step or np.inf)
                update[rows] = step - step.mean() if len(step) > 1 else step
            f[:, scores] += learning_rate * update * ((K - 1) / K if K > 2 else 1)
    return f - f.mean(axis=1, keepdims=True) if K > 2 else f[:, 0]
