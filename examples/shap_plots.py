"""Draw the `shap` package's plots for a table of loans. Needs the `shap` extra."""

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import shap

from stagewise import GradientBoostingClassifier

random, n_rows = np.random.default_rng(0), 3000
loans = pl.DataFrame(
    {
        "income": random.lognormal(10.5, 0.4, n_rows).round(-2),
        "late payments": random.poisson(0.7, n_rows),
        "purpose": random.choice(["car", "house", "business", "holiday"], n_rows),
        "opened": np.datetime64("2021-01-01") + random.integers(0, 1400, n_rows),
        "years in job": np.where(random.random(n_rows) < 0.1, np.nan, random.poisson(6, n_rows)),
    }
)
for_business = pl.col("purpose") == "business"
log_odds = loans.select(
    2 * (10 - pl.col("income").log())
    + pl.col("late payments") * (0.4 + 1.2 * for_business)
    + (pl.col("opened").dt.year() == 2023)
    - 0.15 * pl.col("years in job").fill_nan(0)
).to_series()
defaulted = random.logistic(size=n_rows) < log_odds.to_numpy()

model = GradientBoostingClassifier().fit(loans[:2500], defaulted[:2500])
new_loans = loans[2500:]
explanation = model.explain(new_loans)
riskiest = int(model.decision_function(new_loans).argmax())


def save(name):
    plt.savefig(f"{name}.png", bbox_inches="tight")
    plt.close()
    print(f"wrote {name}.png")


shap.plots.beeswarm(explanation, show=False)
save("beeswarm")
shap.plots.bar(explanation, show=False)
save("bar")
shap.plots.waterfall(explanation[riskiest], show=False)
save("waterfall")
shap.plots.scatter(explanation[:, "late payments"], color=explanation[:, "purpose"], show=False)
save("scatter")

strengths = np.triu(np.abs(model.shap_interaction_values(new_loans)).mean(axis=0), 1)
first, second = divmod(int(strengths.argmax()), loans.width)
print(f"strongest interaction: {loans.columns[first]} with {loans.columns[second]}")
