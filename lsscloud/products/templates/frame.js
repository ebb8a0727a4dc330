// What is drawn over a view, on screen and on paper: degrees, scale, north and the chosen place.
import { asDegrees, charted, northAngle, toDegrees } from "./degrees.js";
import { asLength, isWithin } from "./run.js";

/** In pixels: between labels at the least, between the samples that find them, and of the bar. */
const LABEL_GAP = 110, SAMPLE_GAP = 8, LONGEST_BAR = 130;

/** `chosen` may have a `place`, a unit's `outline` as lines, and `boxes` that are only roughly so. */
export function drawFrame(svg, view, chosen) {
  const { width, height, metresPerPixel } = view;
  const placeAt = (left, top) => ({ x: view.west + left * metresPerPixel, y: view.north - top * metresPerPixel });
  const pixelOf = ([x, y]) => [(x - view.west) / metresPerPixel, (view.north - y) / metresPerPixel];
  const meridians = ticksAlong(width, (left) => placeAt(left, height), "longitude", "EW");
  const parallels = ticksAlong(height, (top) => placeAt(0, top), "latitude", "NS");
  const metres = roundBelow(Math.min(LONGEST_BAR, width / 3) * metresPerPixel), bar = metres / metresPerPixel;
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.replaceChildren(
    shape("svg", { width, height }, ...marksOf(chosen, pixelOf)),
    shape("g", { class: "ticks" },
      ...meridians.map(({ at, label }) => shape("g", { transform: `translate(${at} ${height})` },
        shape("path", { d: "M0 0v5" }), shape("text", { y: 16 }, label))),
      ...parallels.map(({ at, label }) => shape("g", { transform: `translate(0 ${at}) rotate(-90)` },
        shape("path", { d: "M0 0v-5" }), shape("text", { y: -8 }, label)))),
    shape("g", { class: "scale", transform: `translate(14 ${height - 18})` },
      shape("rect", { class: "plate", x: -6, y: -19, width: bar + 12, height: 29, rx: 3 }),
      shape("rect", { class: "bar", width: bar, height: 4 }),
      shape("text", { x: bar / 2, y: -5 }, asLength(metres))),
    shape("g", { class: "north", transform: `translate(${width - 28} 28) rotate(${northAngle(placeAt(width / 2, height / 2))})` },
      shape("circle", { class: "plate", r: 20 }),
      shape("path", { d: "M0 -16L6 2L0 -2L-6 2z" }),
      shape("text", { y: 14 }, "N")),
  );
}

/** The largest of 1, 2 and 5 times a power of ten that is at most `value`. */
function roundBelow(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [5, 2, 1].find((factor) => factor * power <= value) * power;
}

/** Where round degrees cross an edge of `length` pixels. */
function ticksAlong(length, placeAt, axis, letters) {
  const samples = [];
  for (let at = LABEL_GAP / 4; at < length - LABEL_GAP / 4; at += SAMPLE_GAP) {
    if (isWithin(placeAt(at), charted)) samples.push({ at, value: toDegrees(placeAt(at))[axis] });
  }
  const steps = samples.slice(1).map((end, index) => ({ ...samples[index], rise: wrapped(end.value - samples[index].value) }));
  const steepest = Math.max(...steps.map(({ rise }) => Math.abs(rise)), 1e-9);
  const spacing = roundBelow(2 * steepest * LABEL_GAP / SAMPLE_GAP), digits = Math.max(-Math.floor(Math.log10(spacing)), 0);
  return steps.flatMap(({ at, value, rise }) => {
    const round = Math.ceil(Math.min(value, value + rise) / spacing) * spacing, part = (round - value) / rise;
    return part >= 0 && part < 1 ? [{ at: at + part * SAMPLE_GAP, label: asDegrees(wrapped(round), letters, digits) }] : [];
  });
}

function wrapped(degrees) {
  return degrees - 360 * Math.round(degrees / 360);
}

function marksOf({ place, outline, boxes = [] }, pixelOf) {
  const pathOf = (lines) => lines.map((line) => `M${line.map(pixelOf).join("L")}`).join("");
  const rings = boxes.map(({ west, east, south, north }) => [[west, north], [east, north], [east, south], [west, south], [west, north]]);
  const paths = {
    outline: outline && pathOf(outline),
    box: pathOf(rings),
    mark: place && `M${pixelOf([place.x, place.y])}m-7 0a7 7 0 1 0 14 0a7 7 0 1 0 -14 0h-6m20 0h6m-13 -7v-6m0 20v6`,
  };
  return Object.entries(paths).filter(([, d]) => d).map(([name, d]) =>
    shape("g", { class: `chosen ${name}` }, shape("path", { class: "halo", d }), shape("path", { d })));
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
