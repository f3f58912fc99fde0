data: {path: iemocap, stand_in: iemocap}
