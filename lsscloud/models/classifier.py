"""A learner that scikit-learn has no estimator for, as one of its classifiers."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from lsscloud.models.training.samples import Sample
from lsscloud.options.training import ModelOptions


class LearnerClassifier(ClassifierMixin, BaseEstimator):
    """Scores the rows that a model's ``encode`` gives, as its `learner` does until a `fit`."""

    classes_ = np.arange(2)

    def __init__(self, learner: Any) -> None:
        self.learner = learner

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, rows: Any, failed: Any) -> Self:
        values = np.asarray(rows, np.float32).T
        sample = Sample(list(map(str, range(len(values)))), values, np.asarray(failed, bool))
        self.refitted_ = self.learner.fit(sample, ModelOptions.parse({}))
        return self

    def predict_proba(self, rows: Any) -> np.ndarray:
        learner = getattr(self, "refitted_", self.learner)
        scores = learner.scores_where_known(np.asarray(rows, np.float32).T)[0]
        return np.column_stack([1 - scores, scores])

    def predict(self, rows: Any) -> np.ndarray:
        return self.predict_proba(rows).argmax(axis=1)
