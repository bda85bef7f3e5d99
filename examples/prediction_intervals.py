"""Two ways to an 80% interval, with their coverage on new rows."""

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split

from stagewise import GradientBoostingRegressor

X, y = make_friedman1(15_000, random_state=0)
y += np.random.default_rng(0).normal(0, 1 + 4 * X[:, 0])  # noise that grows with one column
X, X_new, y, y_new = train_test_split(X, y, train_size=5000, random_state=0)

low, high = GradientBoostingRegressor().fit(X, y).predict_interval(X_new, coverage=0.8).T
print(f"the interval covers {np.mean((low <= y_new) & (y_new <= high)):.1%}")

quantiles = GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9]).fit(X, y)
low, high = quantiles.predict(X_new).T
print(f"the quantiles cover {np.mean((low <= y_new) & (y_new <= high)):.1%}")
