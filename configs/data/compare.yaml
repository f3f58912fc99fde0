data: {path: compare, module: compare}
