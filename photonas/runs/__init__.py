"""What a run stores, and reading it back."""
