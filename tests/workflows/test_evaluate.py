import os
import shutil

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

import affect
from affect import AffectError
from affect.data.corpora.synthetic import write_wav
from affect.data.loading import DataConfig, read_corpus
from affect.models.folder import SHIPPED
from affect.runs.folder import RunFolder
from affect.training.experiment import load_experiment
from affect.training.fold import FoldData
from affect.training.plan import Planner

OTHER_WORDS = {"anger": "Angry", "happiness": "bored", "neutral": "NEUTRAL", "sadness": "sad"}


@pytest.fixture
def reworded(rows):
    return [row | {"label": OTHER_WORDS[row["label"]]} for row in rows]


def test_a_model_is_scored_over_the_shared_classes(model, reworded, write_table, tmp_path, caplog):
    result = affect.evaluate(model, write_table(reworded), tmp_path / "out")
    table, shared = result.predictions, ["anger", "neutral", "sadness"]
    assert (result.classes, len(table)) == (shared, 60)
    assert "20 clips" in caplog.text
    assert result.uar == pytest.approx(balanced_accuracy_score(table["label"], table["prediction"]))
    answers = affect.load(model).predict_files(table["path"])
    given = np.array([[answer.probabilities[name] for name in shared] for answer in answers])
    np.testing.assert_allclose(
        result.probabilities(table), given / given.sum(1, keepdims=True), atol=1e-5
    )
    assert "NOT speaker-independent" in (tmp_path / "out/report.html").read_text()


def test_new_audio_is_not_marked_as_heard(model, sentences, write_table, tmp_path, run_cli):
    rows = [{"file": f"{n}.wav", "label": ["joy", "calm"][n % 2], "speaker": n} for n in range(4)]
    for row, samples in zip(rows, sentences, strict=True):
        write_wav(tmp_path / row["file"], samples)
    command = ("evaluate", model, "--data", write_table(rows))
    assert "data.rename" in run_cli(*command)[2]
    status, printed, _ = run_cli(*command, "data.rename=calm=neutral", "--telephone")
    assert status == 0
    assert "2 shared classes, as 8 kHz mu-law" in printed
    assert "no exact copy of its audio and none of its speaker ids" in printed


def test_a_given_split_is_scored_on_its_test_part_as_in_training(rows, write_table, tmp_path):
    table = write_table(
        [r | {"split": "test" if r["speaker"] == rows[0]["speaker"] else "train"} for r in rows]
    )
    trained = affect.train("lstm", table, tmp_path / "run", ["trainer.max_epochs=3"])
    scored = affect.evaluate(shutil.copytree(trained.folder / "model", tmp_path / "copy"), table)
    assert scored.metrics["confusion"] == trained.metrics["confusion"]
    assert "none of its speaker ids found in this data, the test part" in scored.metrics["protocol"]
    renamed = write_table([row | {"speaker": rows[-1]["speaker"]} for row in rows[:4]], "known.csv")
    assert "1 shared speaker" in affect.evaluate(trained.folder, renamed).metrics["protocol"]


def test_an_id_that_may_be_one_person_is_one_speaker(iemocap, rows, write_table):
    extra = [
        {"file": f"{n}.wav", "label": "joy", "speaker": who}
        for n, who in enumerate([rows[0]["speaker"].lower(), "Anna"])
    ]
    tables = [
        write_table(extra, "a.csv"),
        write_table([extra[1] | {"file": "x.wav", "speaker": "anna"}], "b.csv"),
    ]
    joined = read_corpus(DataConfig(str(iemocap), more=os.pathsep.join(map(str, tables))))
    assert joined.column("speaker")[-3:].tolist() == [
        f"iemocap/{rows[0]['speaker']}",
        "Anna",
        "Anna",
    ]


def test_corpora_are_joined_with_one_set_of_labels(rows, reworded, write_table, tmp_path):
    tables = [write_table(rows[:44], "a.csv"), write_table(reworded[44:], "b.csv")]
    overrides = ["data.rename=bored=happiness", "split.folds=2", "trainer.max_epochs=1"]
    table = affect.train("lstm", tables, tmp_path / "run", overrides).predictions
    assert dict(zip(table["path"], table["label"], strict=True)) == {
        r["file"]: r["label"] for r in rows
    }
    assert table["corpus"].tolist() == ["a"] * 44 + ["b"] * 36
    # The two tables name the same people.
    assert table.groupby("speaker")["fold"].nunique().max() == 1
    assert table["speaker"].nunique() == 10


def test_classes_can_be_chosen_and_mistakes_are_named(reworded, write_table):
    path = str(write_table(reworded))
    chosen = read_corpus(DataConfig(path, classes="sadness,anger"))
    assert (chosen.classes, len(chosen)) == (("sadness", "anger"), 40)
    for settings, message in [
        ({"classes": "anger,fear"}, "has no 'fear'"),
        ({"rename": "bord=neutral"}, "Did you mean 'bored'"),
        ({"more": path}, "share clips"),
    ]:
        with pytest.raises(AffectError, match=message):
            read_corpus(DataConfig(path, **settings))


def test_merged_labels_pool_their_votes(iemocap):
    plain, merged = (
        read_corpus(DataConfig(str(iemocap), rename=r)) for r in (None, "anger=sadness")
    )
    both = plain.column("votes_anger") + plain.column("votes_sadness")
    assert merged.column("votes_sadness").tolist() == both.tolist()


def test_the_shipped_model_is_small_and_free_of_non_commercial_parts(sentences):
    predictor = affect.load()
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 2e6
    assert predictor.classes == ("anger", "disgust", "fear", "happiness", "neutral", "sadness")
    assert '"trained_on": "crema-d+emodb+banglaser"' in (SHIPPED / "model.json").read_text()
    loud, quiet = (predictor.predict(sentences[0] * gain, 16000) for gain in (1, 0.05))
    assert loud.probabilities == pytest.approx(quiet.probabilities, abs=0.03)


@pytest.mark.parametrize(("enough", "large", "small"), [(1, 20, 20), (6, 30, 10)])
def test_joined_corpora_weigh_the_same_in_every_class_if_they_have_enough_speakers(
    rows, write_table, enough, large, small
):
    tables = [write_table(rows[:13], "small.csv"), write_table(rows[13:], "large.csv")]
    settings = ["augment.copies=1", f"balance.corpus_speakers={enough}"]
    plan = Planner().plan(load_experiment("lstm", settings).with_data(*tables))
    data = FoldData(plan, plan.split.final)
    weights = data.batches(data.train_rows).weights
    cells = plan.manifest.table.iloc[data.train_rows % 80].assign(weight=weights)
    totals = cells.groupby(["corpus", "label"])["weight"].sum().tolist()
    assert totals == pytest.approx([large] * 4 + [small] * 4)


def test_a_folder_that_happens_to_be_called_shipped_is_not_the_default(
    model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model, "shipped")
    assert (len(affect.load().classes), len(affect.load("./shipped").classes)) == (6, 4)


def test_the_stored_command_repeats_an_evaluation(model, reworded, write_table, tmp_path, run_cli):
    first = affect.evaluate(model, write_table(reworded), None, ["data.rename=bored=joy"], True)
    assert run_cli(*first.metrics["command"][1:], "--out", tmp_path / "again")[0] == 0
    assert RunFolder.load(tmp_path / "again").metrics["key"] == first.metrics["key"]
