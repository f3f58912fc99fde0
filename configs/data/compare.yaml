data: {path: compare, stand_in: compare}
