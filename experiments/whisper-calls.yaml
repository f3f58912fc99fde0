# The shipped model's settings: for real conversations, from two or more acted corpora.
include: [whisper-portable]
data: {classes: "anger,disgust,fear,happiness,neutral,sadness"}
model: {held_out: corpora, neutral_weight: 0.5}
balance: {corpus_speakers: 40}
calibration:
  # Chosen for few false alarms on three bank calls and on Common Voice.
  priors: neutral=0.63,anger=0.14,happiness=0.13,sadness=0.07
  sure_seconds: 1
  context_seconds: 2
