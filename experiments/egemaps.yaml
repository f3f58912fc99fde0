# A baseline with no download: openSMILE's 88 eGeMAPS functionals, and the head of `whisper`.
include: [model/ridge]
features: {kind: egemaps, level: clip, normalisation: train}
