include: [features/whisper-small, model/ridge]
