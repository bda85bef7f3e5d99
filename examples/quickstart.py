"""Train on scikit-learn's bundled digits, and print the test error and the time."""

import time

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from stagewise import AdaBoostClassifier, GradientBoostingClassifier

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

for model in (GradientBoostingClassifier(), AdaBoostClassifier(n_estimators=200, max_depth=6)):
    model.fit(X_train, y_train, callbacks=[lambda state: True])  # compiles, the first time ever
    start = time.perf_counter()
    model.fit(X_train, y_train)
    seconds = time.perf_counter() - start
    print(f"{model}: test error {1 - model.score(X_test, y_test):.1%}, fitted in {seconds:.2f} s")
