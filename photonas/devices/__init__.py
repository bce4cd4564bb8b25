"""A trained circuit on a device: its time and price, and running it on a Perceval processor."""
