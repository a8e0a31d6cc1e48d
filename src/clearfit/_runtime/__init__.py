"""What every model runs on: compiled kernels, vector arithmetic and one thread pool."""
