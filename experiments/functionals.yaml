# The challenges' kind of baseline: openSMILE's 6,373 functionals and a linear classifier.
include: [features/functionals]
model: {kind: linear, dropout: 0.5}
split: {validation: 0}
balance: {loss_weights: true}
loss: {label_smoothing: 0.1}
trainer: {max_epochs: 30, learning_rate: 0.0002, weight_decay: 1.0, schedule: cosine}
