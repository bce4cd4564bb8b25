"""Linear-optical circuits as data, and their simulator."""
