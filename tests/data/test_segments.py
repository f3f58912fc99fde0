from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affect.data.manifest import build_manifest
from affect.data.segments import SegmentTable

# For each utterance, its segments' lengths in seconds. One with none is left whole.
LENGTHS = st.lists(st.lists(st.floats(0.1, 20), max_size=4), min_size=1, max_size=8)


@given(LENGTHS, st.data())
def test_an_utterance_is_the_mean_of_its_own_segments_weighted_by_length(lengths, data):
    numbers = range(len(lengths))
    manifest = build_manifest("t", "table", Path("/"), [{"file": f"{n}.wav"} for n in numbers])
    spans = {
        number: np.array([(n % 2, 30 * n, 30 * n + length) for n, length in enumerate(own)])
        for number, own in enumerate(lengths)
        if own
    }
    segments = SegmentTable.of(manifest, np.ones(len(manifest)), spans)
    files = segments.manifest.column("file")
    # In any order, and perhaps more than once.
    chosen = data.draw(st.lists(st.sampled_from(numbers), min_size=1))
    own_rows = [np.flatnonzero(files == f"{number}.wav") for number in chosen]
    rows = segments.rows(np.array(chosen))
    assert rows.tolist() == np.concatenate(own_rows).tolist()

    values = np.random.default_rng(0).random((len(files), 3), "f4")
    expected = [
        np.average(values[own], axis=0, weights=lengths[number] or [1])
        for number, own in zip(chosen, own_rows, strict=True)
    ]
    found = segments.average(values[rows], np.array(chosen))
    np.testing.assert_allclose(found, expected, atol=1e-6)
