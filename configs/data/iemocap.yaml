data: {path: iemocap, module: iemocap, stand_in: iemocap}
