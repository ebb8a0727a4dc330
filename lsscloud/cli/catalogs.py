"""``lsscloud catalogs``."""

from lsscloud.cli.printing import Json, report


def command(*, json: Json = False) -> None:
    """List the DEM collections that have a name."""
    from lsscloud.dem.catalogs import FOLDERS_VARIABLE, catalogs

    known = catalogs()
    rows = [("Name", "Cell", "Coverage", "Source")]
    for name, catalog in known.items():
        size = f"{catalog.resolution:g} m" if catalog.resolution else ""
        rows.append((name, size, catalog.coverage, catalog.title))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += ["", f"Add your own as NAME.toml in a folder that {FOLDERS_VARIABLE} names."]
    # Storage options may hold keys.
    result = {name: catalog.model_dump(exclude={"storage"}) for name, catalog in known.items()}
    report(result, "\n".join(lines), json)
