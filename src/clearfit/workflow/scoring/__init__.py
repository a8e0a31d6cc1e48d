"""Applying a saved model to a new table."""
