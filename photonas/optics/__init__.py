"""The simulator of the photonic circuit."""
