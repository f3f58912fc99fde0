"""What a run leaves: its folder, its provenance and its MLflow runs."""
