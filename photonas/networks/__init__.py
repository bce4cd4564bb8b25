"""The hybrid model: a genome in, a torch module out."""
