"""k-means: centres that minimise the summed squared distance from each row to its nearest."""
