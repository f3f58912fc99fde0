features: {kind: mel, sample_rate: 16000, bands: 64, frame_ms: 40, hop_ms: 16, normalisation: train}
