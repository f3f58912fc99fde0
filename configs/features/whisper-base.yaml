features: {kind: pretrained, encoder: openai/whisper-base, normalisation: train}
