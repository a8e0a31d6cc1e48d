"""Logistic and softmax regression on real data, and how to judge them honestly."""
