"""Search on a CSV file of your own, then predict the rows of another.

The same from a shell:

    photonas search birds.csv --target species --out runs/birds
    photonas predict runs/birds new-birds.csv --out predictions.csv
"""

import numpy as np
import pandas as pd

import photonas


def survey(rows, seed):
    """Made-up birds, with a row number, a text column and some gaps."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(0, 3, rows)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "species": np.array(["gull", "skua", "tern"])[kind],
            "wing_cm": rng.normal(np.array([42, 38, 27])[kind], 2).round(1),
            "mass_g": rng.normal(np.array([900, 1400, 120])[kind], 30).round(),
            "habitat": np.where(rng.random(rows) < 0.3 * (kind + 1), "sea", "coast"),
        }
    ).assign(wing_cm=lambda birds: birds.wing_cm.mask(rng.random(rows) < 0.05))


if __name__ == "__main__":
    survey(300, seed=0).to_csv("birds.csv", index=False)

    # Small budgets, to be quick. Leave them out for the best model.
    budgets = {"population": 4, "generations": 2, "finalists": 0, "final_epochs": 20}
    run = photonas.search(
        "birds.csv", target="species", out="runs/birds", workers=0, report=False, **budgets
    )
    print(f"Test accuracy: {run.result['test_accuracy']:.3f}")

    new = survey(5, seed=1)  # columns are matched by name, and the label is ignored
    print(new.assign(prediction=run.predict(new)).to_string(index=False))
