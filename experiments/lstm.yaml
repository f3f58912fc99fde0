include: [features/mel-16k, trainer/small-corpus]
model: {kind: lstm, attention_size: 32, dense_units: 64, keep_probability: 0.8, frames_per_step: 4}
trainer: {batch_size: 32, learning_rate: 0.006}
