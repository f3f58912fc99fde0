"""Waveform augmentation: another voice, room, microphone or telephone line."""

from typing import Any

import av
import numpy as np
import torch
from numpy.typing import NDArray

from affect.audio import Clip, Samples, mono_frame, resample
from affect.audio.speech.finder import SpeechFinder

Signal = NDArray[Any]
# The lowest and highest value of a uniform draw.
Range = tuple[float, float]

_RATE = 16000
_TELEPHONE_RATE = 8000
# Encoder, rate, and the range of its bit rate.
_CODECS = (
    ("libopus", 16000, (8000, 32000)),
    ("libmp3lame", 16000, (16000, 48000)),
    ("g722", 16000, (64000, 64000)),
)


def over_the_telephone(samples: Samples, rate: int) -> Clip:
    """8 kHz mu-law, as G.711 carries a call."""
    narrow = resample(samples, rate, _TELEPHONE_RATE)
    return _through_codec(narrow, _TELEPHONE_RATE, "pcm_mulaw", 64000)


def degrade(samples: Samples, rate: int, random: np.random.Generator) -> Clip:
    """A random cut, voice, room, microphone, noise, gain and channel, in that order."""
    clip = resample(samples, rate, _RATE)
    peak, (cut, padding) = float(np.abs(clip).max()), _framing(clip, random)
    # Without cleaner copies too, a model takes a quiet room for a loud voice.
    if random.random() < 0.5:
        clip = _denoise(clip)
    # Played faster or slower, it is a smaller or larger speaker's.
    clip = np.pad(resample(clip[cut], 200 * int(random.integers(70, 92)), _RATE), padding)
    # Without distant copies of every class, a model takes a distant voice for a sad one.
    distant = random.random() < 0.12
    if distant:
        clip = _reverberate(clip, random, rt60=(0.3, 0.9), direct_db=(-6, 5))
    elif random.random() < 0.3:
        clip = _reverberate(clip, random, rt60=(0.15, 0.7), direct_db=(0, 15))
    narrow = random.random() < 0.5
    clip = _equalise(clip, random, band_limited=narrow and random.random() < 0.5)
    if distant or random.random() < 0.5:
        clip = _add_noise(clip, random, snr_db=(3, 20) if distant else (10, 40))
    gain = 10 ** (random.uniform(-24, 6) / 20)
    clip = (clip * min(peak * gain, 1) / (np.abs(clip).max() + 1e-12)).astype(np.float32)
    if narrow:
        return over_the_telephone(clip, _RATE)
    if random.random() < 0.5:
        name, codec_rate, (low, high) = _CODECS[random.integers(len(_CODECS))]
        return _through_codec(clip, codec_rate, name, int(random.integers(low, high + 1)))
    return clip, _RATE


def _framing(clip: Samples, random: np.random.Generator) -> tuple[slice, tuple[int, int]]:
    """The samples to keep, and the silence to add on each side.

    Most copies are cut to their speech, as a timeline's segments are, and some to a word or two.
    """
    draw = random.random()
    found = list(SpeechFinder.over([(clip[:, None], _RATE)])[1]) if draw < 0.8 else []
    if not found:
        before, after = random.integers(
            0, _RATE * 3 // 2 if random.random() < 0.6 else _RATE // 4, 2
        )
        return slice(None), (before, after)
    start, end = found[0].start, found[-1].end
    if draw < 0.1:
        seconds = min(random.uniform(0.35, 1), found[0].end - start)
        start += random.random() * (found[0].end - start - seconds)
        end = start + seconds
    return slice(round(start * _RATE), round(end * _RATE)), (0, 0)


def _denoise(clip: Samples) -> Samples:
    """Spectral subtraction of what the quietest frames hold."""
    window = torch.hann_window(512)
    padded = torch.from_numpy(np.pad(clip, (0, max(512 - len(clip), 0))))
    spectrum = torch.stft(padded, 512, 128, window=window, return_complex=True)
    power = spectrum.abs().square()
    loudness = power.sum(dim=0)
    noise = power[:, loudness <= loudness.quantile(0.15)].mean(dim=1, keepdim=True)
    smoothed = torch.nn.functional.avg_pool2d(power[None], 3, 1, 1)[0]
    gains = (1 - 3 * noise / (smoothed + 1e-20)).clamp_min(1e-3).sqrt()
    return torch.istft(spectrum * gains, 512, 128, window=window, length=len(clip)).numpy()


def _reverberate(
    clip: Signal, random: np.random.Generator, rt60: Range, direct_db: Range
) -> Signal:
    """The impulse response is decaying noise. `direct_db` is the direct-to-reverberant ratio."""
    length = int(_RATE * random.uniform(*rt60))
    response = random.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (-random.uniform(*direct_db) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = _fft_size(len(clip) + length)
    return np.fft.irfft(np.fft.rfft(clip, size) * np.fft.rfft(response, size))[: len(clip)]


def _equalise(clip: Signal, random: np.random.Generator, band_limited: bool) -> Signal:
    size = _fft_size(len(clip) + _RATE // 10)
    hertz = np.fft.rfftfreq(size, 1 / _RATE).clip(min=1)
    knots = np.geomspace(60, _RATE / 2, 7)
    decibels = random.normal(0, 7, len(knots)) + random.normal(0, 10) * np.linspace(
        -1, 1, len(knots)
    )
    gains = 10 ** (np.interp(np.log(hertz), np.log(knots), decibels) / 20)
    if band_limited:
        gains /= np.sqrt((1 + (300 / hertz) ** 8) * (1 + (hertz / 3400) ** 32))
    return np.fft.irfft(np.fft.rfft(clip, size) * gains)[: len(clip)]


def _add_noise(clip: Signal, random: np.random.Generator, snr_db: Range) -> Signal:
    """From white to brown."""
    size = _fft_size(len(clip))
    slope = np.fft.rfftfreq(size, 1 / _RATE).clip(min=50) ** -random.uniform(0, 1)
    noise = np.fft.irfft(np.fft.rfft(random.standard_normal(size)) * slope)[: len(clip)]
    return clip + noise * (
        10 ** (-random.uniform(*snr_db) / 20) * clip.std() / (noise.std() + 1e-12)
    )


def _fft_size(samples: int) -> int:
    return 1 << samples.bit_length()


def _through_codec(samples: Samples, rate: int, name: str, bit_rate: int) -> Clip:
    encoder: Any = av.AudioCodecContext.create(name, "w")
    decoder: Any = av.AudioCodecContext.create(encoder.codec.canonical_name, "r")
    for codec in (encoder, decoder):
        codec.sample_rate, codec.layout = rate, "mono"
    encoder.format, encoder.bit_rate = encoder.codec.audio_formats[0], bit_rate
    packets = [*encoder.encode(mono_frame(samples.clip(-1, 1), rate)), *encoder.encode(None)]
    to_float = av.AudioResampler(format="flt")
    decoded = [out for p in packets for f in decoder.decode(p) for out in to_float.resample(f)]
    return np.concatenate([f.to_ndarray()[0] for f in decoded]), decoded[0].sample_rate
