"""Telephone formats that have no header, so that only the file's ending says what they hold."""

from affect.errors import AffectError

# Asterisk's signed linear PCM, by the kHz in its ending.
_SLN_RATES = {f"sln{khz}": 1000 * khz for khz in (12, 16, 24, 32, 48, 96, 192)} | {"sln44": 44100}
# Ending -> FFmpeg's demuxer and, unless the codec has only one, the sample rate.
_FORMATS: dict[str, tuple[str, int | None]] = {
    **dict.fromkeys(("ul", "ulaw", "ulw", "mu", "mulaw", "pcmu"), ("mulaw", 8000)),
    **dict.fromkeys(("al", "alaw", "alw", "pcma"), ("alaw", 8000)),
    **dict.fromkeys(("sln", "slin"), ("s16le", 8000)),
    **{ending: ("s16le", rate) for ending, rate in _SLN_RATES.items()},
    **dict.fromkeys(("g722", "722"), ("g722", None)),
    "g729": ("g729", None),
    "gsm": ("gsm", None),
}
# These leave the rate or the encoding open.
_AMBIGUOUS = {"raw", "pcm", "vox", "g711", "g726", "sb", "sw", "ub", "uw", "s8", "s16", "u8"}
TELEPHONE_ENDINGS = frozenset(_FORMATS)
HEADERLESS_ENDINGS = TELEPHONE_ENDINGS | _AMBIGUOUS
# How files with a header begin. Some carry one of these endings all the same.
SIGNATURES = (
    *(b"RIFF", b"RF64", b"FORM", b".snd", b"caff", b"NIST", b"#!AMR"),
    *(b"fLaC", b"OggS", b"ID3", b"\x1aE\xdf\xa3"),
)


def headerless_format(ending: str, start: bytes, name: str) -> tuple[str | None, dict[str, str]]:
    """The demuxer and its options for one of `HEADERLESS_ENDINGS`. None leaves it to FFmpeg."""
    if start.startswith(SIGNATURES) or start[4:8] == b"ftyp":
        return None, {}
    if ending in _AMBIGUOUS:
        raise AffectError(
            f"{name}: a .{ending} file does not say its sample rate and encoding. Convert it, as "
            f"in 'ffmpeg -f s16le -ar 16000 -i in.{ending} out.wav', or give it an ending that "
            "does: .ul, .al or .sln for 8 kHz mu-law, A-law or 16-bit PCM, or .sln16 for 16 kHz."
        )
    demuxer, rate = _FORMATS[ending]
    return demuxer, {"sample_rate": str(rate)} if rate else {}
