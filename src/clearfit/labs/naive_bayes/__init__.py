"""Naive Bayes beside logistic regression, where independence holds and where it fails."""
