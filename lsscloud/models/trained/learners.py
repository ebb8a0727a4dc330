"""The table of the kinds of model that can be trained."""

from lsscloud.errors import InputError, nearest
from lsscloud.models.forest.guided import GuidedForest
from lsscloud.models.forest.learner import Forest
from lsscloud.models.learner import Learner
from lsscloud.models.logistic import Logistic
from lsscloud.models.slope_relief import SlopeRelief
from lsscloud.options.base import Options
from lsscloud.options.training import ModelOptions
from lsscloud.terrain.predictors import definition_of
from lsscloud.terrain.variables import resolve
from lsscloud.tiling.grid import Grid

LEARNERS: dict[str, type[Learner]] = {one.kind: one for one in (Forest, Logistic, SlopeRelief)}
#: By the name that each has in a model file.
STORED = LEARNERS | {GuidedForest.method: GuidedForest}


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


def for_terrain(
    learner: type[Learner], variables: list[str], radii: list[str] | None, grid: Grid
) -> tuple[type[Learner], list[str]]:
    """The learner and the full names of its variables, for training on a DEM.

    A forest on the default set builds on the pretrained model. It leaves out the set's flow
    variables, which added no skill and would tie a cell's score to its whole catchment.
    """
    names = resolve(variables, radii, grid)
    others = [name for name in variables if name.lower() not in Forest.default_variables]
    if learner is not Forest or others == variables:
        return learner, names
    named = resolve(others, radii, grid)
    return GuidedForest, [name for name in names if name in named or not definition_of(name).reads]


def _typed(name: str) -> str:
    return name.replace("_", "-")
