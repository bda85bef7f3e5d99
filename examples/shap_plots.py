"""Feed SHAP values to the `shap` package's plots. Needs `pip install shap matplotlib`."""

import matplotlib.pyplot as plt
import shap
from sklearn.datasets import load_breast_cancer

from stagewise import GradientBoostingClassifier

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
model = GradientBoostingClassifier().fit(X, y)
explanation = shap.Explanation(
    model.shap_values(X), model.expected_value_, X.to_numpy(), feature_names=list(X)
)

for name, draw, values in (
    ("beeswarm", shap.plots.beeswarm, explanation),
    ("waterfall", shap.plots.waterfall, explanation[0]),
):
    plt.figure()
    draw(values, show=False)
    plt.savefig(f"{name}.png", bbox_inches="tight")
    print(f"wrote {name}.png")
