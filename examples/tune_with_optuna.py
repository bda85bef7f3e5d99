"""Tune with Optuna, pruning poor trials from a callback. Needs `pip install optuna`."""

import optuna
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from stagewise import GradientBoostingClassifier

X, X_val, y, y_val = train_test_split(*load_digits(return_X_y=True), random_state=0)


def objective(trial):
    def prune(state):
        trial.report(state.validation_loss, state.round)
        if trial.should_prune():
            raise optuna.TrialPruned

    model = GradientBoostingClassifier(
        n_estimators=200,
        learning_rate=trial.suggest_float("learning_rate", 0.02, 0.5, log=True),
        max_depth=trial.suggest_int("max_depth", 2, 8),
        max_features=trial.suggest_float("max_features", 0.05, 1.0),
    )
    model.fit(X, y, X_val=X_val, y_val=y_val, callbacks=[prune])
    return model.history_["validation_loss"].min()


optuna.logging.set_verbosity(optuna.logging.WARNING)
pruner = optuna.pruners.MedianPruner(n_warmup_steps=30)
study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
study.optimize(objective, n_trials=15)
n_pruned = len(study.get_trials(states=[optuna.trial.TrialState.PRUNED]))
print(f"best loss {study.best_value:.3f} with {study.best_params}; {n_pruned} trials pruned")
