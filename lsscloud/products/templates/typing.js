// What people type to find a place: degrees in any notation, grid coordinates, or a unit's number.
import { fromDegrees, placeInWords } from "./degrees.js";
import { extent, isWithin, run } from "./run.js";

const DECIMAL = String.raw`\d+(?:[.,]\d+)?`;
const ANGLE = new RegExp(String.raw`^(${DECIMAL})(?:[°: ]+(${DECIMAL})(?:[': ]+(${DECIMAL}))?)?[°'" ]*$`);
const METRES = /^(\d+(?:[.,]\d+)?|\d{1,3}(?:[, ]\d{3})+(?:\.\d+)?) ?M?$/;
const UNIT = /^(?:(?:SLOPE )?UNIT|#)? ?(\d{1,10}|\d{1,3}(?:,\d{3}){1,3})$/;
/** Words that name an axis without giving a sign. */
const AXES = [[/\b(LATITUDE|LAT|NORTHING|Y)\b[ .:=]*/, "Y"], [/\b(LONGITUDE|LONG?|LNG|EASTING|X)\b[ .:=]*/, "X"]];

/** `{place}`, perhaps with a `remark`, or `{unit}`, or `{problem}`. */
export function understand(typed) {
  const text = tidied(typed), readings = pairsIn(text).flatMap(readingsOf);
  const unit = text.match(UNIT);
  if (unit) return { unit: Number(unit[1].replaceAll(",", "")) };
  const [place, ...others] = readings.filter((one) => one && isWithin(one));
  if (place) {
    const isUnclear = others.some(({ x, y }) => Math.hypot(x - place.x, y - place.y) > 1);
    return { place, remark: isUnclear && "That can be read in two ways on this map. Add N or S, and E or W, to be sure." };
  }
  const middle = { x: (extent.west + extent.east) / 2, y: (extent.south + extent.north) / 2 };
  const around = `${placeInWords(middle, 3)}, or ${Math.round(middle.x)}, ${Math.round(middle.y)} in ${run.crs}`;
  if (readings.length) return { problem: `That place is off the map, which lies around ${around}.` };
  return { problem: `Type a slope unit’s number, or coordinates such as ${around}.` };
}

function tidied(typed) {
  const text = typed.toUpperCase().replace(/[−–]/g, "-").replace(/[º˚]/g, "°").replace(/[′’‘´]/g, "'")
    .replace(/[″”“]|''/g, '"').replace(/POINT|[()[\]@]/g, "").replace(/\s+/g, " ").trim();
  return AXES.reduce((done, [words, letter]) => done.replace(words, letter), text);
}

/** Every way to cut the text into two coordinates. Those of one notation come first. */
function pairsIn(text) {
  const cuts = [...text.matchAll(/ ?[,;/] ?| |(?<=[NSEW])|(?=[NSEWXY])/g)];
  const pairs = cuts
    .map((cut) => [text.slice(0, cut.index), text.slice(cut.index + cut[0].length)].map(coordinateOf))
    .filter(([first, second]) => first && second && (first.axis ? second.axis && second.axis !== first.axis : !second.axis));
  const alike = pairs.filter(([first, second]) => first.parts === second.parts);
  return alike.length ? alike : pairs;
}

/** One coordinate: its axis if it names one, and its value as `degrees`, as `metres` or as both. */
function coordinateOf(text) {
  const [, named, before, sign, digits, after] = text.trim().match(/^([XY]?)([NSEW]?) ?([-+]?)(.*?) ?([NSEW]?)$/);
  const letter = before || after, angle = digits.match(ANGLE), metres = digits.match(METRES);
  const [whole, minutes = 0, seconds = 0] = angle?.slice(1).filter(Boolean).map(decimalOf) ?? [];
  const isAngle = whole <= 360 && minutes < 60 && seconds < 60 && (!angle[2] || Number.isInteger(whole));
  if ((before && after) || !(isAngle || metres)) return null;
  const side = sign === "-" || letter === "S" || letter === "W" ? -1 : 1;
  return {
    axis: letter ? ("NS".includes(letter) ? "Y" : "X") : named,
    parts: isAngle ? angle.slice(1).filter(Boolean).length : 1,
    degrees: isAngle ? side * (whole + minutes / 60 + seconds / 3600) : NaN,
    metres: metres ? side * decimalOf(metres[1].replace(/[, ](?=\d{3}\b)/g, "")) : NaN,
  };
}

function decimalOf(text) {
  return Number(text.replace(",", "."));
}

/** The places that a pair may mean: latitude first, as web maps have it, and easting first. */
function readingsOf([first, second]) {
  const orders = [[second, first], [first, second]].filter(([x]) => x.axis !== "Y");
  const inDegrees = orders.filter(([x, y]) => Number.isFinite(x.degrees) && Math.abs(y.degrees) <= 90);
  // Degrees that miss the map must not be taken for metres near a grid's origin.
  if (inDegrees.length) return inDegrees.map(([x, y]) => fromDegrees({ longitude: x.degrees, latitude: y.degrees }));
  return orders.reverse().map(([x, y]) => ({ x: x.metres, y: y.metres })).filter(({ x, y }) => Number.isFinite(x + y));
}
