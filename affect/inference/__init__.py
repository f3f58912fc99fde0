"""Prediction with a saved model. Nothing here imports Lightning or MLflow."""
