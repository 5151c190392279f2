"""Fitting a model that another is built on: a re-ranker's base, or a warm start."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.recommending.recommender import Recommender

Model = TypeVar("Model", bound=Recommender)

#: Stored runs put their cache here, so that runs which share a part train it once.
part_fitter: ContextVar[Callable[[Any, Interactions], Any]] = ContextVar(
    "part_fitter", default=lambda model, train: model.but().fit(train)
)


def fit_part(model: Model, train: Interactions) -> Model:
    """``model`` as fitted on ``train``, training a copy only if it is not already. ``model`` is left alone."""
    if not model.is_fitted_on(train):
        return part_fitter.get()(model, train)
    # A copy that shares the arrays, so that refitting the original later does not change this one.
    twin = model.but()
    vars(twin).update(vars(model))
    return twin
