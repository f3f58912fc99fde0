"""Feature-space augmentation: a batch of frames as from other speakers, rooms and microphones."""

from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from affect.config import require


@dataclass(frozen=True)
class AugmentConfig:
    """Each value is a strength, and 0 is off."""

    # Of each training clip, degraded as audio before its features are extracted.
    copies: int = 0
    stretch: float = 0.0
    crop: float = 0.0
    time_mask: float = 0.0
    band_mask: float = 0.0
    # These treat frames as log spectra, so they apply to mel bands alone.
    gain: float = 0.0
    colour: float = 0.0
    warp: float = 0.0

    def __post_init__(self) -> None:
        for key, value in asdict(self).items():
            most = {"copies": 20, "gain": 5, "colour": 5}.get(key, 0.9)
            require(0 <= value <= most, f"augment.{key} is from 0 to {most}")


def vary_timing(frames: Tensor, lengths: Tensor, config: AugmentConfig) -> tuple[Tensor, Tensor]:
    """Random crop and time stretch of each window.

    The share kept and the tempo are drawn once per batch, so its lengths stay alike.
    """
    if not (config.stretch or config.crop):
        return frames, lengths
    batch, steps, width = frames.shape
    # For CUDA graphs, whose shapes are fixed, draws stay on the GPU and it pads for any tempo.
    draws: Any = torch.rand(2, device=frames.device)
    first, second = draws if frames.is_cuda else draws.tolist()
    share, tempo = 1 - config.crop * first, 1 + config.stretch * (2 * second - 1)
    start = lengths * (1 - share) * torch.rand(batch, device=frames.device)
    new_steps = max(
        round(steps / (1 - config.stretch) if frames.is_cuda else steps * share / tempo), 1
    )
    source = start[:, None] + torch.arange(new_steps, device=frames.device) * tempo
    source = torch.minimum(source.long(), lengths[:, None] - 1)
    rows = source + steps * torch.arange(batch, device=frames.device)[:, None]
    varied = frames.flatten(0, 1).index_select(0, rows.flatten()).view(batch, new_steps, width)
    return varied, (lengths * (share / tempo)).round().long().clamp(1, new_steps)


def vary_spectrum(frames: Tensor, config: AugmentConfig) -> Tensor:
    """Another vocal tract (warp), loudness (gain) and microphone (colour) for each window."""
    batch, _, width = frames.shape
    bands = torch.arange(width, device=frames.device)
    if config.warp:
        factor = 1 + config.warp * (2 * torch.rand(batch, 1, 1, device=frames.device) - 1)
        source = (bands * factor).clamp_max(width - 1)  # (batch, 1, new band)
        interpolation = (1 - (bands[:, None] - source).abs()).relu()  # (batch, band, new band)
        with torch.autocast(frames.device.type, enabled=False):
            frames = frames @ interpolation
    if config.gain or config.colour:
        # A smooth random curve over the bands. Its constant term is the gain.
        orders = torch.arange(6, device=frames.device)[:, None]
        strength = torch.where(orders == 0, config.gain, config.colour / orders.clamp_min(1).sqrt())
        curves = strength * torch.cos(orders * (bands + 0.5) * (torch.pi / width))
        frames = frames + (torch.randn(batch, 1, 6, 1, device=frames.device) * curves).sum(dim=2)
    return frames


def mask_spans(frames: Tensor, lengths: Tensor, config: AugmentConfig) -> Tensor:
    """Blank one span of time and one of bands in normalised frames, as SpecAugment does."""
    _, steps, width = frames.shape
    if config.time_mask:
        frames = frames * _outside_span(lengths, steps, config.time_mask)[:, :, None]
    if config.band_mask:
        widths = torch.full_like(lengths, width)
        frames = frames * _outside_span(widths, width, config.band_mask)[:, None, :]
    return frames


def _outside_span(sizes: Tensor, positions: int, most: float) -> Tensor:
    draws = torch.rand(2, len(sizes), device=sizes.device)
    span = sizes * most * draws[0]
    offset = torch.arange(positions, device=sizes.device) - ((sizes - span) * draws[1])[:, None]
    return (offset < 0) | (offset >= span[:, None])
