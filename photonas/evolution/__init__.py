"""The genetic algorithm, as an Optuna sampler. Nothing here imports torch."""
