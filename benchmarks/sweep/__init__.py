"""Every estimator beside scikit-learn's, on shapes drawn from a seed: python -m benchmarks.sweep"""
