import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from affect.data.windows import WindowConfig, batch_by_length, cut_windows
from affect.models.classifier import gather
from affect.training.augment import AugmentConfig, mask_spans, vary_spectrum, vary_timing
from affect.training.batches import LengthSampler

LENGTHS = st.lists(st.integers(1, 90), min_size=1, max_size=40).map(np.array)


def test_the_papers_windows():
    windows = cut_windows(np.array([0, 1000, 2000]), np.array([120, 500, 620]), WindowConfig())
    assert windows.clip.tolist() == [0, 1, 2, 2, 2, 2]
    assert windows.start.tolist() == [0, 1000, 2000, 2050, 2100, 2120]
    assert windows.length.tolist() == [120, 500, 500, 500, 500, 500]


@given(lengths=LENGTHS, size=st.integers(1, 40), step=st.integers(1, 40))
def test_windows_cover_each_clip_and_nothing_else(lengths, size, step):
    offsets = lengths.cumsum() - lengths
    windows = cut_windows(offsets, lengths, WindowConfig(size, min(step, size)))
    frames, true_lengths = gather(np.arange(lengths.sum(), dtype="f4")[:, None], windows)
    assert true_lengths.tolist() == np.minimum(lengths, size)[windows.clip].tolist()
    for clip, (offset, length) in enumerate(zip(offsets, lengths, strict=True)):
        seen = set(frames[windows.clip == clip].flatten().tolist())
        assert seen == set(range(offset, offset + length))


@given(lengths=LENGTHS, batch_size=st.integers(1, 9), world=st.integers(1, 4))
def test_processes_take_equal_steps_and_share_every_window(lengths, batch_size, world):
    samplers = [LengthSampler(lengths, batch_size, 0, rank, world) for rank in range(world)]
    shares = [list(sampler) for sampler in samplers]
    assert {len(share) for share in shares} == {len(samplers[0])}
    assert all(0 < len(batch) <= batch_size for share in shares for batch in share)
    drawn = np.concatenate([batch for share in shares for batch in share])
    assert set(drawn) == set(range(len(lengths)))
    if len(lengths) // len(samplers[0]) >= world:
        assert len(drawn) == len(lengths)


def test_batches_change_by_epoch_and_hold_little_padding():
    lengths = np.random.default_rng(0).integers(80, 500, 500)
    epochs = [batch_by_length(lengths, 16, np.random.default_rng(seed)) for seed in (0, 1)]
    assert {frozenset(batch) for batch in epochs[0]} != {frozenset(batch) for batch in epochs[1]}
    assert sum(len(batch) * lengths[batch].max() for batch in epochs[0]) < 1.12 * lengths.sum()


@given(lengths=LENGTHS, seed=st.integers(0, 99))
def test_new_timing_keeps_order_and_never_reads_padding(lengths, seed):
    torch.manual_seed(seed)
    frames = torch.arange(lengths.max()).expand(len(lengths), -1)[..., None].float()
    varied, kept = vary_timing(frames, torch.tensor(lengths), AugmentConfig(stretch=0.3, crop=0.5))
    assert (varied[..., 0] < torch.tensor(lengths)[:, None]).all()
    assert (varied.diff(dim=1) >= 0).all()
    assert 1 <= kept.min() <= kept.max() <= varied.shape[1]


def test_spectrum_changes():
    torch.manual_seed(0)
    ramp = torch.arange(8.0).expand(4, 3, 8)
    louder = vary_spectrum(ramp, AugmentConfig(gain=1)) - ramp
    torch.testing.assert_close(louder, louder[:, :1, :1].expand_as(ramp))
    assert louder.abs().min() > 0
    warped = vary_spectrum(ramp, AugmentConfig(warp=0.2))
    torch.testing.assert_close(warped, (ramp * warped[..., 1:2]).clamp_max(7))
    assert not torch.equal(warped, ramp)


def test_masks_blank_at_most_their_share():
    torch.manual_seed(0)
    masked = mask_spans(
        torch.ones(50, 40, 20), torch.full((50,), 40), AugmentConfig(time_mask=0.25)
    )
    assert 5 < (masked[..., 0] == 0).sum(dim=1).max() <= 10
