features: {kind: compare16, level: clip, normalisation: train}
