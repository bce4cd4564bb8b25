"""`photonas evaluate`: nested cross-validation of a search and of its controls."""
