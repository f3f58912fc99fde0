include: [features/mel-16k, trainer/small-corpus]
model: {kind: transformer, frames_per_step: 4}
