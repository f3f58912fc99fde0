data: {path: compare, stand_in: compare}
# The paper hears each of its clips whole.
windows: {speech_only: false}
