include: [whisper, features/whisper-base]
