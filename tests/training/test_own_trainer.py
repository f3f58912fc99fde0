import json
import subprocess
import sys

import numpy as np
import pytest
from mlflow import MlflowClient
from pytorch_lightning import Trainer, seed_everything
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import MLFlowLogger
from sklearn.metrics import balanced_accuracy_score, log_loss

import affect

# Several windows for each clip, and several batches for each part.
SMALL = ["model.cells=8", "windows.size=30", "windows.step=20", "trainer.batch_size=8"]
VALIDATED = [*SMALL, "split.validation=0.25", "trainer.schedule=constant"]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seed_everything(0)


@pytest.fixture
def data(iemocap):
    return affect.SpeechDataModule(iemocap, 2, overrides=VALIDATED)


def trainer(**options):
    return Trainer(**{"accelerator": "cpu", "logger": False} | options)


def saved_scores(folder, data, rows):
    """UAR and cross-entropy by scikit-learn, from the saved model's answers for the files."""
    table, model = data.data.plan.manifest.table.iloc[rows], affect.load(folder)
    answers = list(model.predict_files(table["path"]))
    probabilities = [list(answer.probabilities.values()) for answer in answers]
    uar = balanced_accuracy_score(table["label"], [answer.prediction for answer in answers])
    loss = log_loss(
        table["label"].map(model.classes.index), probabilities, labels=range(len(model.classes))
    )
    return pytest.approx([uar, loss], abs=1e-4)


@pytest.mark.parametrize("corpus", ["iemocap", "compare"])
def test_either_paper_with_a_logger_and_callbacks(corpus, request, run_cli, private_folders):
    kind = {"iemocap": affect.IemocapDataModule, "compare": affect.CompareDataModule}[corpus]
    data = kind(request.getfixturevalue(corpus))
    store = f"sqlite:///{private_folders}/mlruns/mlflow.db"
    module, logger = affect.EmotionModule(data), MLFlowLogger("mine", tracking_uri=store)
    best = ModelCheckpoint("checkpoints", monitor="val_uar", mode="max")
    mine = trainer(max_epochs=3, logger=logger, callbacks=[best, EarlyStopping("val_loss")])
    mine.fit(module, data)
    (scores,) = mine.test(module, data, ckpt_path="best")
    module.save("model")

    assert [scores["test_uar"], scores["test_loss"]] == saved_scores(
        "model", data, data.data.fold.test
    )
    assert run_cli("predict", data.data.plan.manifest.column("path")[0], "--model", "model")[0] == 0
    client = MlflowClient(store)
    assert len(client.get_metric_history(logger.run_id, "val_uar")) == 3
    params = client.get_run(logger.run_id).data.params
    assert "model.kind" in params
    assert "trainer.max_epochs" not in params


@pytest.mark.parametrize("every", [1, 2])
def test_a_resumed_fit_keeps_its_history(data, every):
    def fit(epochs, **resume):
        module, last = affect.EmotionModule(data), ModelCheckpoint("saved", "last-{epoch}")
        mine = trainer(max_epochs=epochs, check_val_every_n_epoch=every, callbacks=[last])
        mine.fit(module, data, **resume)
        return module.history, last.best_model_path

    first, checkpoint = fit(2)
    history, _ = fit(4, ckpt_path=checkpoint)
    assert history[0] == first[0]
    assert history[1]["val_loss"] == first[1]["val_loss"]
    assert ["val_uar" in epoch for epoch in history] == [n % every == 0 for n in (1, 2, 3, 4)]
    assert all(epoch["train_loss"] > 0.5 for epoch in history if "train_loss" in epoch)


def test_patience_waits_for_a_validation_and_yields_to_early_stopping(iemocap):
    frozen = ["trainer.learning_rate=1e-30", "trainer.patience=1"]
    data = affect.SpeechDataModule(iemocap, overrides=[*VALIDATED, *frozen])

    def epochs(**options):
        module = affect.EmotionModule(data)
        trainer(max_epochs=9, limit_train_batches=1, **options).fit(module, data)
        return len(module.history), module.kept_epoch

    assert epochs() == (2, 1)
    assert epochs(check_val_every_n_epoch=3) == (6, 3)
    assert epochs(callbacks=[EarlyStopping("val_loss", patience=3)]) == (4, 1)


def test_a_fold_without_validation_and_a_fit_that_ends_within_an_epoch(iemocap):
    data = affect.SpeechDataModule(iemocap, overrides=SMALL)
    module = affect.EmotionModule(data)
    trainer(max_steps=2).fit(module, data)
    (epoch,) = module.history
    assert set(epoch) == {"train_loss", "train_wa"}
    assert epoch["train_loss"] == pytest.approx(np.log(4), rel=0.3)


def test_a_partial_validation_scores_only_whole_utterances(data):
    module, fold = affect.EmotionModule(data), data.data.fold
    trainer(max_epochs=1, limit_val_batches=3).fit(module, data)
    module.save("model")

    windows = data.data.cut(fold.validation)
    unseen = np.concatenate([batch.windows for batch in data.val_dataloader()][3:])
    whole = np.delete(fold.validation, windows.clip[unseen])
    assert 0 < len(whole) < len(fold.validation)
    (epoch,) = module.history
    assert [epoch["val_uar"], epoch["val_loss"]] == saved_scores("model", data, whole)


def test_what_would_give_a_wrong_result_is_refused(data, iemocap):
    other = affect.SpeechDataModule(iemocap, 3, overrides=VALIDATED)
    with pytest.raises(affect.AffectError, match="that it was made from"):
        trainer().test(affect.EmotionModule(data), other)
    with pytest.raises(affect.AffectError, match="ridge head"):
        affect.EmotionModule(affect.SpeechDataModule(iemocap, overrides=["model.kind=ridge"]))
    with pytest.raises(affect.AffectError, match="no fold 0"):
        affect.SpeechDataModule(iemocap, 0)


DDP_SCRIPT = """
import json, pathlib, sys
import affect
from pytorch_lightning import Trainer

data = affect.SpeechDataModule(sys.argv[1], 2, overrides=sys.argv[2:])
module = affect.EmotionModule(data)
trainer = Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, logger=False)
trainer.fit(module, data)
(scores,) = trainer.test(module, data)
module.save("model")
pathlib.Path(f"{trainer.global_rank}.json").write_text(json.dumps(scores))
trainer.strategy.barrier()
"""


def test_two_ddp_processes_score_each_utterance_once(data, iemocap, tmp_path):
    (tmp_path / "ddp.py").write_text(DDP_SCRIPT)
    subprocess.run([sys.executable, "ddp.py", iemocap, *VALIDATED], check=True, timeout=300)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first == second
    assert [first["test_uar"], first["test_loss"]] == saved_scores(
        "model", data, data.data.fold.test
    )
