"""Which map of a run to use, how much better than slope alone it is, and on what evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from lsscloud.publish.contents import Contents, ScoredMap

#: A cross-validated AUC must lead that of slope alone by this to count as better.
_LEAST_GAIN = 0.01
_STEEPNESS = " Rely on steepness: map again with --model slope."


@dataclass(frozen=True)
class Verdict:
    #: The name of the model to use.
    model: str
    headline: str
    #: Whole sentences: the evidence, then where it does not hold.
    sentences: list[str]

    def __str__(self) -> str:
        return " ".join([self.headline, *self.sentences])


class _Evidence(NamedTuple):
    """Sorts with the most trustworthy model last."""

    is_local_and_better: bool
    #: Whether nothing in this area speaks against it.
    is_unrefuted: bool
    gain: float
    is_local: bool
    sentence: str


def verdict_of(item: Mapping[str, Any]) -> Verdict:
    """The verdict on the run with this STAC item."""
    properties, contents = item["properties"], Contents.of(item)
    evaluation, summary = properties.get("lsscloud:evaluation"), properties["lsscloud:summary"]
    found = {name: _evidence(scored, evaluation) for name, scored in contents.models.items()}
    name = max(found, key=lambda name: found[name][:3])
    best, label = found[name], contents.maps[name].label
    if best.is_local_and_better:
        headline = f"Use the {label}."
    elif best.is_local:
        headline = "No model here is clearly better than slope alone."
        headline += f" The {label} does best." if best.gain > 0 else _STEEPNESS
    elif best.gain < 0:
        headline = f"Treat the {label} with caution: slope alone may do better."
    else:
        headline = f"Start with the {label}. It has not been tested on this area's landslides."
    sentences = [best.sentence]
    if evaluation and not best.is_local:
        used = evaluation["inventory"]["used"]
        sentences.append(f"The {used:,} landslides given could not settle how it does here.")
    if (outside := summary["outside_applicability"].get(name, 0)) >= 0.005:
        sentences.append(f"Do not rely on it for the hatched {outside:.0%} of the land.")
    for layer, share in summary.get("cautions", {}).items():
        if share >= 0.005:
            what = layer.replace("_", " ")
            sentences.append(f"No score can be trusted on the dotted {share:.0%} ({what}).")
    for other in contents.maps.values():
        if (source := other.facts.get("source")) != name and source in contents.models:
            sentences.append(
                f"The {other.name} map starts from the {contents.maps[source].label}. To start "
                f"it from the {label}, map again with --{other.name} {name}."
            )
    return Verdict(name, headline, sentences)


def _evidence(scored: ScoredMap, evaluation: Mapping[str, Any] | None) -> _Evidence:
    wanted = {"on": "cells", "first": scored.name, "second": "slope"}.items()
    tests = evaluation["comparisons"] if evaluation else []
    test = next((test for test in tests if wanted <= test.items()), None)
    entry = evaluation["models"].get(scored.name, {}) if evaluation else {}
    skill, trained_here = scored.facts.get("skill"), entry.get("training_landslides") or 0
    has_folds = skill and skill.get("slope_auc") is not None
    is_judged = test and test.get("verdict") in ("better", "worse", "unclear")
    # A few landslides left over from training say less than the folds do.
    if test and is_judged and not (has_folds and trained_here > 4 * test["landslides"]):
        on = f"On {test['landslides']:,} landslides of this area that it had not seen"
        sentence = _compared(on, scored, test["first_auc"], test["second_auc"])
        is_better = test["verdict"] == "better"
        return _Evidence(is_better, test["difference"] > 0, test["difference"], True, sentence)
    if skill and has_folds:
        count, gain = scored.facts["sample"]["landslides"], skill["auc"] - skill["slope_auc"]
        where = "this area" if trained_here else "the area where it was trained"
        on = f"Under {skill['validation']} cross-validation on {count:,} landslides of {where}"
        is_local = bool(trained_here) and skill["validation"] == "spatial"
        is_better = is_local and gain >= _LEAST_GAIN and skill["auc_low"] > 0.5
        sentence = _compared(on, scored, skill["auc"], skill["slope_auc"])
        return _Evidence(is_better, gain > 0 or not is_local, gain, is_local, sentence)
    record = scored.facts.get("record") or "Its skill has not been measured."
    gain = scored.facts.get("gain_elsewhere") or 0.0
    return _Evidence(False, gain >= 0, gain, False, record)


def _compared(on: str, scored: ScoredMap, auc: float, slope_auc: float) -> str:
    return (
        f"{on}, the {scored.label} ranks a landslide above other ground {auc:.0%} of the time, "
        f"against {slope_auc:.0%} for slope alone (AUC {auc:.3f} and {slope_auc:.3f})."
    )
