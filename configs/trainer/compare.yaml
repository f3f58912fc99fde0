# Gorrostieta et al., section 3.3: Adam, and the epoch with the best development UAR.
include: [data/compare, features/mel-8k, model/attention-lstm]
data: {module: compare}
windows: {size: 500, step: 250}  # 500 frames are 8 s, a whole ComParE clip
trainer: {learning_rate: 0.0005, batch_size: 32, max_epochs: 50, keep: best}
