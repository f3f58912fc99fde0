"""Many experiments x seeds x folds."""
