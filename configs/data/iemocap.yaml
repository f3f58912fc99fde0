data: {path: iemocap, module: iemocap}
