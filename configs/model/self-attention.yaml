# Tarantino et al. give no sizes. These are small enough for a few hours of speech.
model: {kind: transformer, layers: 2, d_model: 64, heads: 2, feedforward: 128, conv_channels: 8, dropout: 0.1}
