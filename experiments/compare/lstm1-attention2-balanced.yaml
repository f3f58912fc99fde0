include: [trainer/compare]
model: {layers: 1, attention_size: 2}
balance: {oversample: true, loss_weights: true}
