// The answer for a place or a slope unit, in words.
import { placeInWords } from "./degrees.js";
import { grid, number, run, squareSide } from "./run.js";

const NOT_ASSESSED = 6, NO_VALUE = 255;

/**
 * The elements that say what is known so far: of a `place` what was `found` there, of a `unit`,
 * the `reasons` and any `remark` or `problem`. `map` is the one on show.
 */
export function answerFor({ place, found, unit, reasons, remark, problem }, map) {
  const about = found ? aboutPlace(place, found, map) : unit ? aboutUnit(unit, map) : [];
  const ofUnit = unit ? [tag("h3", unitHeading(unit, found)), unitFigures(unit, map, found)] : [];
  const why = aboutReasons(reasons ?? {});
  return [
    remark && tag("p.warning", remark),
    ...about,
    problem && tag("p.warning", problem),
    ...(reasons?.isOfCell ? [...why, ...ofUnit] : [...ofUnit, ...why]),
  ].filter(Boolean);
}

function aboutPlace(place, found, map) {
  const height = found.elevation == null ? "" : ` · ${Math.round(found.elevation).toLocaleString("en")} m`;
  const where = tag("p.where", placeInWords(place) + height, tag("br"), `${Math.round(place.x)}, ${Math.round(place.y)} in ${run.crs}`);
  if (found.ground) return [tag("p.result", capital(found.ground)), where, tag("p", "It has no class, which does not make it safe.")];
  const { code, score, isUnfamiliar } = found.maps[map.name], here = found.square ? "in part of this square" : "here";
  const doubts = found.cautions.map((caution) => `${caution}. No score can be trusted ${here}.`);
  if (isUnfamiliar) doubts.push(`${run.unfamiliar}: do not rely on the ${map.label} ${here}.`);
  const scoreInWords = (value) => (value ? ` · score ${value}` : "");
  return [
    tag("p.result", ...classOf(code, found.square && code !== NOT_ASSESSED ? "Up to " : "")),
    tag("p.of", capital(map.label) + scoreInWords(score)),
    where,
    found.square && tag("p.approximate",
      `Approximate: the highest class in the outlined ${squareSide(run.factors[0])} square. Parts of it may be lower, `
      + "or not assessed. “lsscloud view” gives the very cell and its score."),
    ...trustIn(map, code, doubts),
    otherMaps(map, ({ name }) => found.maps[name]),
  ];
}

function aboutUnit(unit, map) {
  const share = unit[`unfamiliar-${map.name}`], doubts = [];
  if (unit.caution) doubts.push(`${run.cautions.join(", or ")}. No score can be trusted on ${unit.caution}% of it.`);
  if (share) doubts.push(`${run.unfamiliar}: do not rely on the ${map.label} on ${share}% of it.`);
  const rule = `class-${map.name}` in unit ? "The class that a quarter of its assessed ground reaches." : "The class of its highest score.";
  return [
    tag("p.result", ...classOf(unitClass(unit, map))),
    tag("p.of", `${capital(map.label)} · slope unit ${unit.id}`),
    tag("p.where", rule, unit.outline ? "" : " It lies within the dashed box."),
    ...trustIn(map, unitClass(unit, map), doubts),
    otherMaps(map, (other) => ({ code: unitClass(unit, other), isUnfamiliar: unit[`unfamiliar-${other.name}`] > 0 })),
  ];
}

function trustIn(map, code, doubts) {
  if (code === NOT_ASSESSED) doubts.push(`The ${map.label} says nothing of this ground. That does not make it safe.`);
  const best = run.maps.find(({ name }) => name === run.recommended);
  const advice = map.isModel && map !== best ? `The verdict prefers the ${best.label}.` : "The verdict above says how far to trust the map.";
  return doubts.length ? doubts.map((text) => tag("p.warning", text)) : [tag("p.trust", `No warning applies here. ${advice}`)];
}

/** What the rest say, with those that are no model, such as runout, first. */
function otherMaps(shown, answerOf) {
  const others = run.maps.filter((map) => map !== shown).sort((a, b) => a.isModel - b.isModel);
  return figures(others.map((map) => {
    const { code, isUnfamiliar } = answerOf(map);
    return [capital(map.label), ...classOf(code), isUnfamiliar ? " (unfamiliar ground)" : ""];
  }));
}

function aboutReasons({ isOfCell, sentences = [], note }) {
  if (!sentences.length && !note) return [];
  const heading = isOfCell || !sentences.length ? "Why" : "Why the unit has that highest score";
  const list = tag("ul.reasons", ...sentences.map((text) => tag("li", text)));
  return [tag("h3", heading), list, tag("p.where", note ?? "Compared with the typical ground of its training.")];
}

function unitHeading(unit, found) {
  return found?.square ? `Slope unit ${unit.id}, one of those in this square` : `Slope unit ${unit.id}`;
}

function unitFigures(unit, map, found) {
  const own = (field) => unit[`${field}-${map.name}`], percent = (share) => share !== undefined && `${share}%`;
  return figures([
    found && [own("class") ? "Its class" : "Its highest class", ...classOf(unitClass(unit, map))],
    ["Highest score", own("highest") !== NO_VALUE && (own("highest") / 100).toFixed(2)],
    ["High or very high", percent(own("high"))],
    ["Assessed", percent(own("assessed"))],
    ["Area", `${number(unit.cells * grid.dx * grid.dy / 1e4)} ha`],
    ["Mean slope", unit.slope !== NO_VALUE && `${unit.slope}°`],
  ].filter((row) => row?.[1]));
}

function unitClass(unit, { name }) {
  return unit[`class-${name}`] ?? unit[`worst-${name}`];
}

function classOf(code, prefix = "") {
  const { label, colour } = run.keys.find((key) => key.code === code), swatch = tag("i");
  swatch.style.background = colour;
  return [swatch, prefix ? prefix + label.toLowerCase() : label];
}

function figures(rows) {
  return tag("dl", ...rows.map(([name, ...value]) => tag("div", tag("dt", name), tag("dd", ...value))));
}

function capital(text) {
  return text[0].toUpperCase() + text.slice(1);
}

/** An element, given as "p" or "p.class". Text stays text. */
function tag(selector, ...children) {
  const [name, className = ""] = selector.split("."), element = Object.assign(document.createElement(name), { className });
  element.append(...children);
  return element;
}
