"""The search: from a command's settings to a trained winner in the run's folder."""
