"""From raw samples to what a network trains on. Nothing here imports torch."""
