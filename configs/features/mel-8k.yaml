# Gorrostieta et al., section 3.2.
features: {kind: mel, sample_rate: 8000, bands: 40, frame_ms: 40, hop_ms: 16, normalisation: train}
