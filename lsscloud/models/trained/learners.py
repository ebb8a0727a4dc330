"""The table of the kinds of model that can be trained."""

from lsscloud.errors import InputError, nearest
from lsscloud.models.forest.learner import Forest
from lsscloud.models.learner import Learner
from lsscloud.models.logistic import Logistic
from lsscloud.models.slope_relief import SlopeRelief
from lsscloud.options.base import Options
from lsscloud.options.training import ModelOptions

LEARNERS: dict[str, type[Learner]] = {one.kind: one for one in (Forest, Logistic, SlopeRelief)}


def learner_of(kind: str | None) -> type[Learner]:
    """The learner that the option ``kind`` names."""
    name = (kind or Forest.kind).lower().replace("-", "_")
    if name not in LEARNERS:
        raise InputError(f"There is no kind {kind!r}. {nearest(name, map(_typed, LEARNERS))}")
    return LEARNERS[name]


def learner_for(recipe: ModelOptions, *others: Options) -> type[Learner]:
    """The recipe's learner, unless an option was given that only another kind would use."""
    learner = learner_of(recipe.kind)
    for options in (recipe, *others):
        for name, value in options.given().items():
            owner = next((one for one in LEARNERS.values() if name in one.options), learner)
            if owner is not learner and value != type(options).model_fields[name].default:
                raise InputError(
                    f"--{_typed(name)} applies only to --kind {_typed(owner.kind)}, "
                    f"not to {_typed(learner.kind)}. Leave it out, or change the kind."
                )
    return learner


def _typed(name: str) -> str:
    return name.replace("_", "-")
