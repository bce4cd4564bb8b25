"""Kinds of model. A family owns its genes, how it is built and fitted, its cost and its stages."""
