"""Naive Bayes: classes whose columns are taken to be independent."""
