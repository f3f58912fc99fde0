"""The MLflow store and its dashboard."""
