"""A polynomial through a noisy sine."""
