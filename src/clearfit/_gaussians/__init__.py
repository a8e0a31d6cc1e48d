"""What the mixture, naive Bayes and k-means share: Gaussian densities, and moments by group."""
