"""Linear regression and gradient descent."""
