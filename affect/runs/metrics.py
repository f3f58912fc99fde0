"""What metrics.json holds."""

from typing import NotRequired, TypedDict

from affect.scoring.false_alarms import Conversations
from affect.scoring.scores import Scores


class Fitting(TypedDict, total=False):
    """How a fold's model was fitted. A fusion or an evaluation has none of it."""

    key: str
    seconds: float
    hardware: str
    devices: int
    trained_in: str
    train_speakers: list[str]
    validation_speakers: list[str]
    test_speakers: list[str]
    # By gradient descent: each epoch's curves, and the number of the one that was kept.
    epochs: list[dict[str, float]]
    kept_epoch: int
    # For the ridge head: its penalty, temperature and validation scores.
    solved: dict[str, float]


class FoldMetrics(Scores, Fitting):
    fold: str


class About(TypedDict):
    """What a run is, and where it came from."""

    experiment: str
    data: str
    seed: int
    protocol: str
    slices: list[str]
    # Equal for runs that would give the same result.
    key: str
    data_fingerprint: str
    # For a trained run. The first is a digest of the code and the fits that wrote its files.
    written_from: NotRequired[str]
    code_version: NotRequired[str]
    git_commit: NotRequired[str]
    # For a fusion or an evaluation: the command that repeats it, and a fusion's members.
    command: NotRequired[list[str]]
    fused: NotRequired[list[str]]
    # For an evaluation that was given ordinary conversations.
    conversations: NotRequired[Conversations]


class RunMetrics(Scores, About):
    """The scores are pooled over all test predictions."""

    format_version: int
    classes: list[str]
    folds: list[FoldMetrics]
    development: NotRequired[Scores]
    # A checksum for each table of predictions. Format 1 has none.
    files: NotRequired[dict[str, str]]
