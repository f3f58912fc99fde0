# Tarantino et al., section 3.7. They name no optimiser, batch size or number of epochs.
include: [data/iemocap, model/self-attention]
windows: {size: 500, step: 50}
balance: {loss_weights: true}
trainer: {learning_rate: 0.0005, batch_size: 32, max_epochs: 30, keep: best, patience: 8}
