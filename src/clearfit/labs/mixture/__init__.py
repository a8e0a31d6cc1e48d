"""k-means and EM on Gaussians whose parameters are known, and on Iris."""
