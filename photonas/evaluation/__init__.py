"""Cross-validation; and the paper's experiments and the controls, on a finished run."""
