# For a model that must carry over to other voices, rooms and languages: the shipped one's settings.
# They were chosen by training on CREMA-D and validating on EmoDB, and the other way round.
include: [whisper]
features: {skip_silence: true, equal_loudness: true, noise_floor: 20}
augment: {copies: 2}
model: {landmarks: 0, penalty: 200, invariance: 10}
