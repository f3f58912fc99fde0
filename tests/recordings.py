import io

import av


def encode(path, codec, rate, channels, layout):
    """`channels` is (channels, samples). FFmpeg never sees the name, which may be any text."""
    with av.open(io.FileIO(path, "w"), "w", path.suffix[1:].replace("m4a", "ipod")) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        # PyAV 19.2's MP3 encoder fails to flush at 128 kbit/s and above.
        stream.codec_context.bit_rate = 112000 if codec == "libmp3lame" else 128000 * len(channels)
        frame = av.AudioFrame.from_ndarray(channels.T.reshape(1, -1).copy(), "flt", layout)
        frame.sample_rate = rate
        container.mux(stream.encode(frame) + stream.encode(None))
    return path
