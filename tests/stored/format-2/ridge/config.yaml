name: whisper-portable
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
  kind: pretrained
  normalisation: train
  encoder: openai/whisper-tiny
  revision: 169d4a4341b33bc18d8881c4b69c2e104e1cc0af
  layers: '2'
  level: clip
  skip_silence: true
  equal_loudness: true
  noise_floor: 20.0
  precision: '32'
  accelerator: auto
windows:
  size: 500
  step: 50
  speech_only: true
model:
  kind: ridge
  landmarks: 8
  penalty: 200.0
  invariance: 0.0
balance:
  oversample: false
  loss_weights: true
augment:
  copies: 0
  stretch: 0.0
  crop: 0.0
  time_mask: 0.0
  band_mask: 0.0
  gain: 0.0
  colour: 0.0
  warp: 0.0
loss:
  objective: classification
  label_smoothing: 0.0
trainer:
  max_epochs: 50
  batch_size: 1024
  learning_rate: 0.0005
  weight_decay: 0.0
  schedule: constant
  keep: best
  patience: null
  accelerator: auto
  devices: 1
  precision: '32'
