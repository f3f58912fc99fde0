"""The ways to fit a model: by gradient descent in Lightning, or by solving the ridge head."""

from affect.models.ridge import RidgeConfig
from affect.training.estimators.base import Estimator
from affect.training.estimators.descent import GradientDescent
from affect.training.estimators.ridge import RidgeSolver
from affect.training.experiment import Experiment


def estimator_for(experiment: Experiment) -> Estimator:
    solved = isinstance(experiment.model, RidgeConfig)
    return (RidgeSolver if solved else GradientDescent)(experiment)
