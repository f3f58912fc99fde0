data: {path: iemocap, stand_in: iemocap}
# The paper hears each of its clips whole.
windows: {speech_only: false}
