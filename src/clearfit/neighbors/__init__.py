"""Exact nearest neighbours.

`index` holds the distinct training rows and chooses a search: `kd_tree`, or `brute`, both on the
distances of `metrics`. `votes` turns the nearest points into neighbours and predictions.
"""
