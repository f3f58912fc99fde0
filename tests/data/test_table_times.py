"""The names and spellings of times, and tables whose clips are cut already."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affect import AffectError
from affect.data.corpora.synthetic import write_wav
from affect.data.loading import DataConfig, read_corpus
from affect.data.tables.times import seconds


@pytest.fixture
def read(tmp_path):
    def write_and_read(names, cells, **settings):
        (tmp_path / "t.csv").write_text(f"file;label;{names}\na.wav;x;{cells}\nb.wav;y;{cells}")
        return read_corpus(DataConfig(str(tmp_path / "t.csv"), **settings))

    return write_and_read


def span(manifest):
    return manifest.table[["start", "end"]].fillna(-1).iloc[0].tolist()


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("start;stop", "61.5;63"),
        ("begin;end", "61.5;63"),
        ("start;duration", "61.5;1.5"),
        ("end;duration", "63;1.5"),
        ("start;end;duration", "61.5;63;900"),
        ("onset;offset", "61.5;63"),
        ("offset;duration", "61.5;1.5"),
        ("start_time;end_time", "01:01.5;1:03"),
        ("StartTime;EndTime", "00:01:01,500;00:01:03,000"),
        ("Begin Time (s);End Time (s)", "61,5;63"),
        ("Begin Time - ss.msec;End Time - ss.msec", "61.500;63.000"),
        ("start_ms;duration_ms", "61500;1500"),
        ("segment_start;end [ms]", "61.5 s;63000"),
        ("start;end", "0 days 00:01:01.500000;0 days 00:01:03"),
    ],
)
def test_usual_names_and_spellings(read, names, cells):
    assert span(read(names, cells)) == [61.5, 63]


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 200_000_000))
def test_timedeltas_of_pandas_and_python(milliseconds):
    for kind in (pd.Timedelta, datetime.timedelta):
        assert seconds(str(kind(milliseconds=milliseconds))) == milliseconds / 1000


def test_audformats_segmented_index(tmp_path):
    times = {"start": pd.to_timedelta([0, 1.25], "s"), "end": pd.to_timedelta([None, 3], "s")}
    table = pd.DataFrame({"file": "a.wav", **times, "emotion": ["x", "y"]})
    table = table.set_index(["file", "start", "end"])
    table.to_csv(tmp_path / "t.csv", na_rep="NaT")
    table.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.parquet"):
        found = read_corpus(DataConfig(str(tmp_path / name))).table[["start", "end"]]
        np.testing.assert_array_equal(found, [[0, np.nan], [1.25, 3]])


def test_excels_time_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["file", "label", "start", "end"])
    for name in "ab":
        book.active.append([name, name, datetime.time(0, 1, 1, 500000), datetime.timedelta(0, 63)])
    book.save(tmp_path / "t.xlsx")
    assert span(read_corpus(DataConfig(str(tmp_path / "t.xlsx")))) == [61.5, 63]


@pytest.mark.parametrize(
    ("names", "cells", "message"),
    [
        ("start_sample;end_sample", "16000;32000", "not clear how to cut.*'start_sample'"),
        ("start;end_frame", "1;300", "not clear how to cut.*'end_frame'"),
        ("onset", "1", "not clear how to cut.*'onset'"),
        ("onset;begin;end", "1;1;2", "start could be in 'onset' or 'begin'"),
        ("start_time;end_time", "2026-01-02 10:00;2026-01-02 10:05", "row 2: start_time '2026"),
        ("start_ms;end_ms", "1,500;2,500", "thousands separator"),
        ("start;end", "n/a;2", "its start is not known"),
        ("start;end", "1;#VALUE!", "end '#VALUE!' is not a time"),
        ("start;end", "1:75;2:00", "'1:75' is not a time"),
    ],
)
def test_times_that_are_not_understood_stop_the_run_or_stay_slices(read, names, cells, message):
    with pytest.raises(AffectError, match=message):
        read(names, cells)
    manifest = read(names, cells, columns="start=none")
    assert span(manifest) == [-1, -1]
    assert len(manifest.slices) == len(names.split(";"))


def test_columns_that_only_describe_a_clip(read):
    manifest = read("duration;end_reason;start_date", "1.5;hung up;2026-01-02")
    assert span(manifest) == [-1, -1]
    assert manifest.slices == ["duration", "end_reason", "start_date"]
    assert span(read("duration", "1.5", columns="duration=duration")) == [-1, 1.5]
    assert span(read("a_ms;b_ms", "500;900", columns="start=a_ms,end=b_ms")) == [0.5, 0.9]


@pytest.mark.parametrize(("length", "expected"), [(1.0, [-1, -1]), (2.0, [0.3, 1.3])])
def test_clips_that_are_cut_already_are_not_cut_again(read, tmp_path, length, expected):
    for name in ("a.wav", "b.wav"):
        write_wav(tmp_path / name, np.zeros(int(16000 * length)))
    manifest = read("start_time;end_time", "0.3;1.3")
    assert span(manifest) == expected
    assert manifest.slices == (["start_time", "end_time"] if length == 1 else [])
