"""``lsscloud explain``."""

from typing import Annotated

from cyclopts import Parameter

from lsscloud.cli.printing import Json, report


def command(
    run: str,
    /,
    *,
    at: Annotated[str, Parameter(allow_leading_hyphen=True)],
    model: list[str] | None = None,
    json: Json = False,
) -> None:
    """Give the class, the score and the reasons at one place.

    Parameters
    ----------
    run
        Folder or URL of a finished run.
    at
        Longitude and latitude in degrees, as 73.35,34.55.
    model
        A trained model's file, for its reasons, if it is not beside the run. Repeatable.
    """
    from lsscloud.workflow.explaining import explain

    answer = explain(run, at, model or ())
    report(answer, str(answer), json)
