# The shipped model's settings: for real conversations, from two or more acted corpora.
include: [whisper-portable]
data: {classes: "anger,disgust,fear,happiness,neutral,sadness"}
model: {held_out: corpora}
calibration:
  priors: neutral=0.55,anger=0.13,happiness=0.1,sadness=0.18
  sure_seconds: 1
  context_seconds: 2
