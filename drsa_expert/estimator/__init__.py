"""The engine behind scikit-learn's conventions."""
