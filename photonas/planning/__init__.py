"""From the user's settings and data to all that is fixed about a run."""
