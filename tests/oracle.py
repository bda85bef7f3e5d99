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


def soft_threshold(G, l1):
    return np.sign(G) * np.maximum(np.abs(G) - l1, 0)


def grow(X, score, max_depth, max_leaves=None, allowed=lambda rows: True, impure=None, min_gain=0):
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
        return best if impure or best[0] > min_gain + 1e-12 else (-np.inf, None, None)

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


def adaboost(X, y, weights, n_rounds, depth, criterion, rate=1.0, real=False, used=None):
    """Also returns each round's error. A list `used` gains the weights that each round fitted."""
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
        if used is not None:
            used.append(w)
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
    l1_regularization=0.0, min_split_gain=0.0,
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
            H, l1, l2 = h.mean(axis=1), l1_regularization, l2_regularization
            if criterion != "newton":
                H, l1, l2 = weights, 0, 0
            leaves = grow(
                X,
                lambda rows, r=r, H=H, l1=l1, l2=l2: (
                    (soft_threshold(r[rows].sum(axis=0), l1) ** 2).sum() / (H[rows].sum() + l2)
                ),
                max_depth,
                max_leaf_nodes,
                lambda rows, H=H: (
                    H[rows].sum() >= min_child_weight and len(weights[rows]) >= min_samples_leaf
                ),
                min_gain=min_split_gain,
            )
            update = np.zeros_like(r)
            for rows in leaves:
                step = soft_threshold(r[rows].sum(axis=0), l1_regularization)
                step /= h[rows].sum(axis=0) + l2_regularization
                step = np.clip(step, -(max_delta_step or np.inf), max_delta_step or np.inf)
                update[rows] = step - step.mean() if len(step) > 1 else step
            f[:, scores] += learning_rate * update * ((K - 1) / K if K > 2 else 1)
    return f - f.mean(axis=1, keepdims=True) if K > 2 else f[:, 0]


def newton_boosting(X, start, derivatives, *, n_estimators, max_depth, shared=True, units=1.0):
    """At the rate 0.5, with λ = 1. `derivatives` maps (rows, scores) to two more of that shape."""
    f = np.tile(start, (len(X), 1)).astype(float)
    for _ in range(n_estimators):
        gradients, hessians = derivatives(f)
        steps = np.zeros_like(f)
        for scores in [slice(None)] if shared else [[k] for k in range(f.shape[1])]:
            g, h = gradients[:, scores], hessians[:, scores]

            def score(rows, g=g, h=h):
                return (g[rows].sum(axis=0) ** 2).sum() / (h[rows].mean(axis=1).sum() + 1)

            update = np.zeros_like(g)
            for rows in grow(X, score, max_depth):
                update[rows] = -g[rows].sum(axis=0) / (h[rows].sum(axis=0) + 1)
            steps[:, scores] = update
        f += 0.5 * units * steps
    return f


def by_differences(loss, f):
    """The gradient and the Hessian of a `loss` that gives each row's own, for one score."""
    below, at, above = (loss(f + step) for step in (-1e-4, 0, 1e-4))
    return (above - below) / 2e-4, (above - 2 * at + below) / 1e-8


def lambdas(f, grades, queries, n_ranks):
    """LambdaRank's gradients and Hessians, pair by pair."""
    gradients, hessians = np.zeros((2, len(f)))
    for query in np.unique(queries):
        rows = np.flatnonzero(queries == query)
        rows = rows[np.lexsort((grades[rows], -f[rows]))]
        gains, ranks = 2.0 ** grades[rows] - 1, np.arange(len(rows))
        by_rank = np.where(ranks < n_ranks, 1 / np.log2(ranks + 2), 0)
        twins = (f[rows] == f[rows, None]) & (gains == gains[:, None])
        discounts = twins @ by_rank / twins.sum(axis=1)
        best, pull = np.sort(gains)[::-1] @ by_rank, 0
        for i, j in np.argwhere(gains[:, None] > gains):
            change = (gains[i] - gains[j]) * abs(discounts[i] - discounts[j]) / best
            change /= 0.01 + abs(f[rows[i]] - f[rows[j]])
            p = expit(f[rows[j]] - f[rows[i]])
            pull += 2 * change * p
            gradients[rows[[i, j]]] += [-change * p, change * p]
            hessians[rows[[i, j]]] += change * p * (1 - p)
        for each in (gradients, hessians) if pull else ():
            each[rows] *= np.log2(1 + pull) / pull
    return gradients, hessians


def cox_loss(f, times, events, weights):
    """Minus the logarithm of the partial likelihood. Tied events all see the same rows at risk."""
    at_risk = (times >= times[:, None]) @ (weights * np.exp(f))
    return (weights * events) @ (np.log(at_risk) - f)


def cox_derivatives(f, times, events, weights):
    risks, is_at_risk = weights * np.exp(f), times >= times[:, None]
    expected = risks * ((weights * events / (is_at_risk @ risks)) @ is_at_risk)
    return expected - weights * events, expected


def concordance(risks, times, events, weights):
    later = (times > times[:, None]) | ((times == times[:, None]) & (events == 0))
    pairs = later * np.outer(weights * events, weights)
    return np.sum(pairs * (np.sign(risks[:, None] - risks) + 1) / 2) / pairs.sum()
