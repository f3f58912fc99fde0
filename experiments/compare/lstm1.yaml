include: [trainer/compare]
model: {layers: 1, attention_size: 0}
