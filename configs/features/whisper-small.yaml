features: {kind: pretrained, encoder: openai/whisper-small, normalisation: train}
