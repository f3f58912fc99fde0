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


def mux(path, *tracks, stamp=None):
    """Each track is (codec, rate, mono samples, start in seconds).

    `stamp(number, seconds)` gives a packet of the first track another time.
    """
    with av.open(str(path), "w") as container:
        streams = [container.add_stream(codec, rate, layout="mono") for codec, rate, *_ in tracks]
        packets = []
        for stream, (_, rate, samples, start) in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate, frame.pts = rate, 0
            for number, packet in enumerate(stream.encode(frame) + stream.encode(None)):
                seconds = start + float(packet.pts * packet.time_base)
                if stamp and stream is streams[0]:
                    seconds = stamp(number, seconds)
                packet.pts = packet.dts = round(seconds / packet.time_base)
                packets.append((seconds, packet))
        container.mux([packet for _, packet in sorted(packets, key=lambda pair: pair[0])])
    return path
