include: [trainer/compare]
model: {layers: 2, attention_size: 1}
