"""Running a trained circuit on a Perceval processor."""
