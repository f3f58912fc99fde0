include: [trainer/compare]
model: {layers: 2, attention_size: 1}
balance: {oversample: true, loss_weights: true}
