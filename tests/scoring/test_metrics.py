import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from affect.scoring.metrics import score


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(labels=st.lists(st.integers(0, 3), min_size=1, max_size=30), seed=st.integers(0, 99))
def test_scores_equal_scikit_learns(labels, seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(4), len(labels))
    predicted, classes = probabilities.argmax(axis=1), [0, 1, 2, 3]
    scores = score(torch.tensor(probabilities), torch.tensor(labels))
    precision, recall, _, support = sk.precision_recall_fscore_support(
        labels, predicted, labels=classes, zero_division=0
    )
    assert scores["uar"] == pytest.approx(sk.balanced_accuracy_score(labels, predicted))
    assert scores["wa"] == pytest.approx(sk.accuracy_score(labels, predicted))
    assert scores["loss"] == pytest.approx(sk.log_loss(labels, probabilities, labels=classes))
    assert scores["precision"] == pytest.approx(precision)
    assert scores["recall"] == pytest.approx(
        [r if n else None for r, n in zip(recall, support, strict=True)]
    )
    assert scores["confusion"] == sk.confusion_matrix(labels, predicted, labels=classes).tolist()
