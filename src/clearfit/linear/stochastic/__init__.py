"""Stochastic gradient descent, momentum and Adam. An iteration is one epoch."""

from clearfit.linear.stochastic.epochs import METHODS, Epochs, Stream

__all__ = ["METHODS", "Epochs", "Stream"]
