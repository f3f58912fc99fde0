name: lstm
seed: 0
data:
  path: tiny.csv
  more: null
  columns: null
  audio_folder: null
  rename: null
  classes: null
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
  test_speakers: null
  seed: 0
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
  speech_only: true
model:
  kind: lstm
  layers: 1
  cells: 4
  attention_size: 2
  dense_units: 6
  keep_probability: 0.8
  frames_per_step: 4
balance:
  oversample: false
  loss_weights: true
augment:
  copies: 0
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
  batch_size: 32
  learning_rate: 0.006
  weight_decay: 0.05
  schedule: cosine
  keep: best
  patience: null
  accelerator: auto
  devices: 1
  precision: '32'
