"""What estimators share: checks of their input and settings, and scikit-learn's callbacks."""
