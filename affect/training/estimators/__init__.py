"""The ways to fit a model: in Lightning, or by solving or correcting the ridge head."""

from affect.models.ridge import RidgeConfig
from affect.training.estimators.base import Estimator
from affect.training.estimators.correction import Correction
from affect.training.estimators.descent import GradientDescent
from affect.training.estimators.ridge import RidgeSolver
from affect.training.experiment import Experiment


def estimator_for(experiment: Experiment) -> Estimator:
    if not isinstance(experiment.model, RidgeConfig):
        return GradientDescent(experiment)
    return (Correction if experiment.model.start_from else RidgeSolver)(experiment)
