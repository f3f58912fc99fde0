# Chosen on RAVDESS and CREMA-D, with eight training speakers.
# No speaker is held out: an epoch chosen on one speaker scored worse than the schedule's last.
split: {validation: 0}
balance: {loss_weights: true}
augment: {stretch: 0.1, crop: 0.3, time_mask: 0.1, band_mask: 0.15, gain: 0.3, colour: 0.2, warp: 0.05}
loss: {label_smoothing: 0.1}
trainer: {max_epochs: 100, batch_size: 16, learning_rate: 0.004, weight_decay: 0.05, schedule: cosine}
