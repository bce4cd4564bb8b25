"""The neural networks: their description, and the torch modules that it builds."""
