"""A lecture on boosting, from ten points to K-class deviance. Needs `pip install matplotlib`.

It writes the pictures of docs/lecture.md into the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from sklearn.datasets import make_blobs, make_gaussian_quantiles, make_hastie_10_2

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, diagnostics, plot

DPI = 110  # raise it for a large screen


def save(name):
    """Write the current figure, in few colours so that the file is small."""
    path = f"lecture-{name}.png"
    plt.savefig(path, dpi=DPI)
    plt.close()
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )
    print(f"wrote {path}")


def side_by_side(count, width, height=4.3):
    return plt.subplots(1, count, figsize=(width, height), layout="constrained")[1]


# 1. Ten points that no stump separates, and three stumps that do.
X = np.c_[[1, 2, 3, 4, 5, 6, 7, 8, 9, 10], [5, 2, 1, 6, 8, 3, 9, 7, 10, 4]]
y = np.array([1, 1, -1, -1, 1, -1, 1, 1, -1, -1])
toy = AdaBoostClassifier(n_estimators=3).fit(X, y)
print("e =", toy.estimator_errors_.round(2), " α =", toy.estimator_weights_.round(2))
print("bound =", diagnostics.error_bounds(toy).product_bound.round(2))
for done, weights in enumerate(diagnostics.row_weights(toy, X, y)):
    print(f"weights after {done} rounds:", *(f"{each:.3f}" for each in weights))
plot.round_by_round(toy, X, y)
save("toy")

# 2. Two nested spheres in ten dimensions: the bounds, and the test error that they do not cover.
X, y = make_hastie_10_2(12_000, random_state=0)
X, X_test, y, y_test = X[:2000], X[2000:], y[:2000], y[2000:]
for ax, algorithm in zip(side_by_side(2, 10), ("discrete", "real"), strict=True):
    model = AdaBoostClassifier(n_estimators=400, algorithm=algorithm).fit(X, y)
    plot.error_bounds(model, X_test, y_test, ax=ax).set_title(f"{algorithm.title()} AdaBoost")
    print(f"{algorithm}: test error {1 - model.score(X_test, y_test):.1%}")
save("bounds")

# 3. Four classes. A stump can name only two, but SAMME needs no more than an error below 3/4.
corners = [[0, 0], [4, 1], [1, 4], [5, 5]]
X, y = make_blobs(80, centers=corners, cluster_std=1.0, random_state=3)
samme = AdaBoostClassifier(n_estimators=20).fit(X, y)
print("SAMME's first errors:", samme.estimator_errors_[:3].round(2))
plot.round_by_round(samme, X, y, rounds=[1, 2, 20])
save("samme")

# 4. SAMME, SAMME.R and K-class deviance, on three nested rings and then on three nested spheres.
methods = {
    "SAMME": AdaBoostClassifier(n_estimators=200, max_depth=2),
    "SAMME.R": AdaBoostClassifier(n_estimators=200, max_depth=2, algorithm="real"),
    "Deviance": GradientBoostingClassifier(n_estimators=200, max_depth=2, learning_rate=1.0),
}
X, y = make_gaussian_quantiles(n_samples=150, n_classes=3, random_state=0)
for ax, (name, model) in zip(side_by_side(3, 10, 3.6), methods.items(), strict=True):
    plot.decision_regions(model.fit(X, y), X, y, ax=ax).get_legend().remove()
    ax.set_title(f"{name}\n{ax.get_title()}")
save("regions")

X, y = make_gaussian_quantiles(n_samples=8000, n_features=10, n_classes=3, random_state=0)
X, X_test, y, y_test = X[:3000], X[3000:], y[:3000], y[3000:]
left, right = side_by_side(2, 10)
for (name, model), colour in zip(methods.items(), ("C1", "C4", "C9"), strict=True):
    errors = [1 - accuracy for accuracy in model.fit(X, y).staged_score(X_test, y_test)]
    right.plot(range(1, len(errors) + 1), errors, color=colour, label=name)
    print(f"{name}: test error {errors[-1]:.1%}")
right.set(title="Three methods", xlabel="round", ylabel="test error", ylim=(0, None))
right.spines[["top", "right"]].set_visible(False)
right.legend(frameon=False)
plot.error_bounds(methods["SAMME"], X_test, y_test, ax=left).set_ylabel("SAMME's error")
save("errors")
