"""The genetic sampler in a plain Optuna study. It tunes an SVM here, and imports no torch."""

import optuna
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from photonas import Gene, GroupedGASampler, SearchSpace

X, y = load_wine(return_X_y=True)

# Crossover keeps a group together, so put genes that only work together in one.
space = SearchSpace(
    [
        Gene("components", "features", [2, 3, 5, 8, 13]),
        Gene("whiten", "features", [False, True]),
        Gene("C", "svm", [0.01, 0.1, 1, 10, 100]),
        Gene("gamma", "svm", [0.001, 0.01, 0.1, 1]),
    ]
)


def objective(trial: optuna.Trial) -> float:
    genome = space.suggest(trial)
    # Any other parameter is a group of its own.
    kernel = trial.suggest_categorical("kernel", ["rbf", "sigmoid"])
    model = make_pipeline(
        StandardScaler(),
        PCA(genome["components"], whiten=genome["whiten"]),
        SVC(C=genome["C"], gamma=genome["gamma"], kernel=kernel),
    )
    return cross_val_score(model, X, y, cv=3).mean()


optuna.logging.set_verbosity(optuna.logging.WARNING)
sampler = GroupedGASampler(space, population=10, seed=0)
study = optuna.create_study(sampler=sampler, direction="maximize")
study.optimize(objective, n_trials=50)

print(study.trials_dataframe().groupby("user_attrs_generation")["value"].agg(["mean", "max"]))
print(f"Best validation accuracy: {study.best_value:.3f}, with {study.best_params}")
