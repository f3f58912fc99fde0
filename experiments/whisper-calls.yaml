# The shipped model's settings: for real conversations, from two or more acted corpora.
include: [whisper-portable]
data: {classes: "anger,disgust,fear,happiness,neutral,sadness"}
model: {held_out: corpora}
calibration:
  # Chosen for few false alarms on three bank calls and on Common Voice.
  priors: neutral=0.58,anger=0.15,happiness=0.08,sadness=0.15
  sure_seconds: 1
  context_seconds: 2
