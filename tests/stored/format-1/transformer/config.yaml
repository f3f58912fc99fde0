name: transformer
seed: 0
data:
  path: tiny.csv
  module: auto
  stand_in: none
  max_speakers: null
  speaker_pattern: null
  neutral_label: neutral
  excited: drop
split:
  kind: auto
  folds: null
  validation: 0.0
  only: null
features:
  kind: mel
  normalisation: train
  sample_rate: 16000
  bands: 8
  frame_ms: 40
  hop_ms: 16
windows:
  size: 500
  step: 50
model:
  kind: transformer
  layers: 1
  d_model: 4
  heads: 1
  feedforward: 4
  conv_channels: 2
  dropout: 0.1
  frames_per_step: 4
balance:
  oversample: false
  loss_weights: true
augment:
  stretch: 0.1
  crop: 0.3
  time_mask: 0.1
  band_mask: 0.15
  gain: 0.3
  colour: 0.2
  warp: 0.05
loss:
  objective: classification
  label_smoothing: 0.1
trainer:
  max_epochs: 8
  batch_size: 16
  learning_rate: 0.004
  weight_decay: 0.05
  schedule: cosine
  keep: best
  patience: null
  accelerator: auto
  devices: 1
  precision: auto
