# The shipped model, moved just far enough to agree with a few dozen labels of your own.
include: [whisper]
model: {start_from: shipped}
balance: {loss_weights: false}
