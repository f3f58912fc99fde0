# For a model that must carry over to other voices, rooms and languages. These settings were chosen
# by leaving each of CREMA-D, EmoDB and BanglaSER out in turn.
include: [whisper]
features: {skip_silence: true, equal_loudness: true, noise_floor: 30}
augment: {copies: 3}
model: {landmarks: 0, penalty: 25}
