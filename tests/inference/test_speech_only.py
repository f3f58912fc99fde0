"""A model of speech answers from the speech, in prediction, scoring and training alike."""

import io
import json
import shutil

import numpy as np
import pytest
import soundfile
import torch

import affect
from affect import AffectError
from affect.audio import decode
from affect.data.loading import DataConfig, read_corpus
from affect.features import Mel
from affect.features.inspection import Inspection

RATE = 16000


def tone(seconds, *hertz, on=1, every=1, rate=RATE):
    time = np.arange(round(seconds * rate)) / rate
    return 0.15 * np.sin(2 * np.pi * np.outer(hertz, time)).sum(axis=0) * (time % every < on)


def music(seconds):
    chords = [(262, 330, 392), (220, 262, 330), (175, 220, 262), (196, 247, 294)]
    return np.concatenate([tone(1, *chords[second % 4]) for second in range(seconds)])


def timeline_mean(timeline):
    given = [list(row.probabilities.values()) for row in timeline.rows]
    return np.average(given, axis=0, weights=[row.end - row.start for row in timeline.rows])


def answer(predictor, *audio):
    return np.array(list(predictor.predict(*audio).probabilities.values()))


@pytest.fixture(scope="module")
def predictor(model):
    return affect.load(model)


@pytest.mark.parametrize("seconds", [3, 12, 30])
@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize(
    ("hertz", "on", "every"), [((440, 480), 2, 6), ((425,), 1, 5), ((480, 620), 0.5, 1)]
)
def test_a_telephone_tone_gets_no_label(predictor, seconds, rate, hertz, on, every):
    ringing = tone(seconds, *hertz, on=on, every=every, rate=rate)
    assert predictor.predict(ringing, rate).prediction is None


@pytest.mark.parametrize("before", [music(16), music(2), np.zeros(5 * RATE)])
def test_other_sounds_have_no_say(predictor, sentences, before):
    audio = np.concatenate([before, np.zeros(RATE // 2), sentences[0]])
    timeline = predictor.timeline(audio, RATE)
    assert min(row.start for row in timeline.rows) > len(before) / RATE
    np.testing.assert_allclose(answer(predictor, audio, RATE), timeline_mean(timeline), atol=1e-3)


def test_music_on_the_other_channel_has_no_say(predictor, sentences):
    speech = np.concatenate(sentences[:2])
    audio = np.stack([music(9)[: len(speech)], speech], axis=1)
    expected = timeline_mean(predictor.timeline(speech, RATE, parties="channels"))
    np.testing.assert_allclose(answer(predictor, audio, RATE), expected, atol=1e-3)


def test_one_utterance_is_heard_whole(model, predictor, sentences, tmp_path):
    described = shutil.copytree(model, tmp_path / "model") / "model.json"
    described.write_text(described.read_text().replace('_only": true', '_only": false'))
    whole, pause = affect.load(described.parent), np.zeros(RATE)
    utterance = np.concatenate([pause, sentences[0], pause, sentences[1], pause])
    assert len(predictor.timeline(utterance, RATE).rows) == 2
    assert answer(predictor, utterance, RATE).tolist() == answer(whole, utterance, RATE).tolist()
    held = np.concatenate([music(8), utterance])
    assert np.abs(answer(predictor, held, RATE) - answer(whole, held, RATE)).max() > 0.01


def test_training_and_scoring_hear_what_prediction_hears(sentences, write_table, tmp_path):
    """Rows are whole stereo files, one channel of them, and spans that start inside the music."""
    rows = []
    for number in range(12):
        first, second = (np.float32(1 - number / 20) * sentences[(number + n) % 4] for n in (0, 1))
        one = np.concatenate([music(6), np.zeros(RATE), first, np.zeros(4 * RATE)])
        other = np.pad(second, (len(one) - len(second), 0))
        soundfile.write(tmp_path / f"{number}.wav", np.stack([one, other], axis=1), RATE, "FLOAT")
        where = [{}, {"channel": 1}, {"channel": 0, "start": 1.5}][number % 3]
        row = {"file": f"{number}.wav", "label": "ab"[number % 2], "speaker": number // 2}
        rows.append(row | {"channel": "", "start": "", "split": "train"} | where)
    table = write_table(rows[:8] + [row | {"split": "test"} for row in rows[8:]])
    settings = ["trainer.max_epochs=3", "split.validation=0"]
    trained = affect.train("lstm", table, tmp_path / "run", settings)
    scored = affect.evaluate(trained.folder, table, tmp_path / "scored")

    predictor, expected = affect.load(trained.folder), []
    for row in rows[8:]:
        samples = soundfile.read(tmp_path / row["file"], start=round(RATE * (row["start"] or 0)))[0]
        samples = samples if row["channel"] == "" else samples[:, row["channel"]]
        expected.append(timeline_mean(predictor.timeline(samples, RATE)))
    for result in (trained, scored):
        assert result.metrics["utterances"] == 4
        np.testing.assert_allclose(result.probabilities(result.predictions), expected, atol=1e-3)


def test_a_named_channel_is_heard_alone(rows, write_table, tmp_path):
    both = []
    for number, (row, other) in enumerate(zip(rows[::2], rows[:0:-2], strict=True)):
        voices = [decode(one["file"])[0][:6000] for one in (row, other)]
        soundfile.write(tmp_path / f"{number}.wav", np.stack(voices, axis=1), RATE, "FLOAT")
        for channel, one in enumerate((row, other)):
            soundfile.write(tmp_path / f"{number}-{channel}.wav", voices[channel], RATE, "FLOAT")
            both.append(one | {"file": f"{number}.wav", "channel": channel})
    alone = [r | {"file": f"{r['file'][:-4]}-{r['channel']}.wav", "channel": ""} for r in both]
    settings = ["split.folds=2", "trainer.max_epochs=1"]
    stereo, mono = (
        affect.train("lstm", write_table(table, f"{name}.csv"), tmp_path / name, settings)
        for name, table in (("stereo", both), ("mono", alone))
    )
    assert stereo.predictions.filter(like="p_").equals(mono.predictions.filter(like="p_"))
    assert "\n0.wav,1,,," in (stereo.folder / "predictions.csv").read_text()


def test_python_takes_what_people_hold(predictor, rows):
    path = rows[0]["file"]
    with open(path, "rb") as file:
        data, expected = file.read(), answer(predictor, path)
    for held in (data, bytearray(data), io.BytesIO(data)):
        assert answer(predictor, held).tolist() == expected.tolist()
    tensor = torch.tensor(decode(path)[0], requires_grad=True)
    assert answer(predictor, tensor, RATE).tolist() == expected.tolist()
    for wrong in (None, {"array": tensor}, b"not audio"):
        with pytest.raises(AffectError):
            predictor.predict(wrong, RATE)
    with pytest.raises(AffectError, match="takes paths"):
        list(predictor.predict_files([data]))


def test_each_party_has_a_mean_of_their_own(iemocap, rows, sentences, tmp_path, run_cli):
    settings = ["split.folds=2", "trainer.max_epochs=2", "features.normalisation=speaker"]
    model = affect.load(affect.train("lstm", iemocap, tmp_path / "run", settings).folder)
    voices = [[r["file"] for r in rows if r["speaker"] == who] for who in ("1F", "2M")]
    call = np.zeros((8 * RATE, 2))
    for channel in (0, 1):
        call[4 * RATE * channel :][: len(sentences[channel]), channel] = sentences[channel]

    one_voice = model.for_speaker(voices[0])
    for use in (
        one_voice.timeline,
        one_voice.predict,
        lambda *_: one_voice.stream(RATE, 2).feed(call),
    ):
        with pytest.raises(AffectError, match="channel 1 is another party"):
            use(call, RATE)
    found = model.for_speaker(voices[0], 0).for_speaker(voices[1], 1).timeline(call, RATE)
    for channel, files in enumerate(voices):
        (expected,) = model.for_speaker(files).timeline(call[:, channel], RATE).rows
        assert found.parties()[channel][0].probabilities == pytest.approx(
            expected.probabilities, abs=1e-5
        )

    soundfile.write(tmp_path / "call.wav", call, RATE, "FLOAT")
    command = ["predict", tmp_path / "call.wav", "--model", tmp_path / "run", "--timeline"]
    for channel, files in enumerate(voices):
        (tmp_path / f"party{channel}").mkdir()
        for file in files:
            shutil.copy(file, tmp_path / f"party{channel}")
        command += ["--speaker", f"{channel}={tmp_path}/party{channel}"]
    printed = json.loads(run_cli(*command, "--format", "json")[1])
    expected = [row.probabilities["anger"] for row in found.rows]
    assert [row["p_anger"] for row in printed] == pytest.approx(expected, abs=1e-5)


def test_short_quiet_tones_on_both_sides_have_no_say(predictor, sentences):
    quiet = 0.1 * tone(2.7, 440, 480)
    audio = np.concatenate([quiet, sentences[0], quiet])
    expected = timeline_mean(predictor.timeline(audio, RATE))
    np.testing.assert_allclose(answer(predictor, audio, RATE), expected, atol=1e-3)


def test_a_few_clips_of_noise_leave_it_a_corpus_of_speech(rows, write_table, tmp_path, caplog):
    def inspect(table):
        return Inspection(read_corpus(DataConfig(str(write_table(table)))))

    for number in range(2):
        soundfile.write(tmp_path / f"{number}.wav", tone(7, 400 + number), RATE)
    noise = [rows[number] | {"file": f"{number}.wav"} for number in range(2)]
    assert inspect(noise + rows[:16]).is_speech
    inspect(rows[:16] + noise).frames(Mel(), speech_only=True)
    assert "2 clip(s) hold no speech, such as 0.wav" in caplog.text
    assert not inspect(rows[:16] + [row | {"label": "ringing"} for row in noise]).is_speech
    assert "'ringing' is mostly not speech" in caplog.text
