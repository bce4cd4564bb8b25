"""The paper's experiments and the controls that it lacks, on a finished run."""
