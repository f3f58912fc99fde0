"""An experiment, its plan, a fold's data, and the estimators that fit a model on it."""
