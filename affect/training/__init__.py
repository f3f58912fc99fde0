"""DataModules, the LightningModule, metrics, MLflow and cross-validation."""
