"""Search a space of your own: narrow some genes, pin others, and open the circuit's size."""

import photonas

space = {
    "pre_depth": [0, 1],  # fewer options
    "lr": [0.003, 0.01, 0.03],  # other options
    "batch_size": 32,  # pinned
    "inputs": [4, 6, 8],  # a gene beyond the paper's 19: the phases, one fewer than the modes
}
# The genes that are not named keep the preset's options. A `SearchSpace`, such as
# photonas.PAPER_SPACE.with_options(pre_depth=[0, 1]), replaces the preset's space instead.

run = photonas.search(
    "digits",
    preset="paper",
    space=space,
    population=6,  # small budgets, to finish in seconds
    generations=3,
    final_epochs=10,
    workers=0,  # a search this small ends before worker processes would pay off
    out="runs/custom-space",
    report=False,
)

print("Winner:", {gene: run.genome[gene] for gene in space})
print(f"Test accuracy: {run.result['test_accuracy']:.3f} on {run.result['modes']} modes")
for inputs in space["inputs"]:
    trials = [trial for trial in run.study.trials if trial.params["inputs"] == inputs]
    best = max((trial.value for trial in trials if trial.value is not None), default=0)
    print(f"{inputs} phases: {len(trials)} trials, best fitness {best:.3f}")
