# The shipped model's settings: for real conversations, from two or more acted corpora.
include: [whisper-portable]
data: {classes: "anger,disgust,fear,happiness,neutral,sadness"}
model: {held_out: corpora, neutral_weight: 0.5}
balance: {corpus_speakers: 40}
calibration:
  # Chosen for few false alarms on three bank calls and on Common Voice.
  priors: neutral=0.55,anger=0.17,happiness=0.17,sadness=0.08
  sure_seconds: 1
  context_seconds: 2
