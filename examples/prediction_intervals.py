"""An 80% interval from two quantiles of one model, with its coverage on new rows."""

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split

from stagewise import GradientBoostingRegressor

X, y = make_friedman1(15_000, random_state=0)
y += np.random.default_rng(0).normal(0, 1 + 4 * X[:, 0])  # noise that grows with one column
X, X_new, y, y_new = train_test_split(X, y, train_size=5000, random_state=0)
X_spare, X_new, y_spare, y_new = train_test_split(X_new, y_new, train_size=4000, random_state=0)

model = GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9]).fit(X, y)
low, high = model.predict(X_new).T
print(f"coverage {np.mean((low <= y_new) & (y_new <= high)):.1%} as fitted")

# Fitted quantiles tend to lie a little too close. Spare rows say how far to move them apart.
spare_low, spare_high = model.predict(X_spare).T
margin = np.quantile(np.maximum(spare_low - y_spare, y_spare - spare_high), 0.8)
print(f"coverage {np.mean((low - margin <= y_new) & (y_new <= high + margin)):.1%} when widened")
