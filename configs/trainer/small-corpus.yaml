balance: {loss_weights: true}
augment: {stretch: 0.1, crop: 0.3, time_mask: 0.1, band_mask: 0.15, gain: 0.3, colour: 0.2, warp: 0.1}
loss: {label_smoothing: 0.1}
trainer: {max_epochs: 60, batch_size: 16, learning_rate: 0.002, weight_decay: 0.05, schedule: cosine}
