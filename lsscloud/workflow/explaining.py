"""`explain`: the class, score and reasons at one place."""

import os
from collections.abc import Sequence
from typing import Any

from lsscloud.products.places import Explanation
from lsscloud.workflow.runs import Run, open_run


def explain(
    run: Run | str | os.PathLike[str], at: str | Sequence[float], model: Any = ()
) -> Explanation:
    """What every map of a run says of one place, whether to trust it, and why.

    Parameters
    ----------
    run
        A `Run`, or its folder or URL.
    at
        Longitude and latitude in degrees, as a pair or as text.
    model
        The file of a trained model, or several. Its reasons need it. One that lies beside the run
        or in the current folder is found without this.

    Returns
    -------
    Explanation
        A dict of JSON values that prints as a few lines.

    Examples
    --------
    >>> import lsscloud
    >>> answer = explain(lsscloud.demo(), (-84.3, 36.55))["models"]["pretrained"]
    >>> sorted(reason["group"] for reason in answer["reasons"])
    ['hollows and wetness', 'relief above and below', 'roughness', 'steepness']
    """
    return open_run(run).explain(at, model=model)
