model: {kind: ridge}
# The head holds its training speakers out in turn, so none has to be set aside.
split: {validation: 0}
balance: {loss_weights: true}
trainer: {batch_size: 1024}
