"""The logistic lab: two losses, three optimisers."""
