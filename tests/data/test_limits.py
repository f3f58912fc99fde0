import os
import resource
import struct
import subprocess
import sys

import pytest


def hours_of_silence(path, hours):
    """A sparse file, which takes no room."""
    size = int(hours * 3600) * 16000
    header = (b"RIFF", size + 36, b"WAVEfmt ", 16, 1, 1, 8000, 16000, 2, 16, b"data", size)
    path.write_bytes(struct.pack("<4sI8sIHHIIHH4sI", *header))
    os.truncate(path, size + 44)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("rows", "over 1,000,000 rows"),
        ("bytes", "over 500 MB"),
        ("clip", "clips over 30 minutes"),
        ("file", "lasts over 4 hours"),
    ],
)
def test_past_a_limit_it_is_refused_within_a_cap_on_memory_and_time(
    rows, write_table, tmp_path, case, message
):
    table = write_table([*rows[:16], rows[0] | {"file": "long.wav"}])
    hours_of_silence(tmp_path / "long.wav", 24 if case == "file" else 0.6)
    if case == "rows":
        table.write_text("file,label\n" + "a.wav,x\n" * 3_000_000)
    elif case == "bytes":
        os.truncate(table, 10**10)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, "-m", "affect", "check", table]
    env = os.environ | {"OMP_NUM_THREADS": "2"}
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, env=env)
    assert done.returncode == 1
    assert message in done.stdout + done.stderr
