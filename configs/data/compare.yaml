data: {path: compare, module: compare, stand_in: compare}
