// Cells as pixels. A pixel that covers several cells takes the worst of them, and all their marks.
import { grid, run } from "./run.js";

const { stripes: STRIPES, dots: DOTS } = run.bits;
const PALETTE = run.keys.map(({ colour }) => colour && channelsOf(colour));
/** What hatches each colour: the ink, or white where the ink would not show. */
const INKS = PALETTE.map((rgb) => channelsOf(rgb && Math.max(...rgb) < 128 ? "#fff" : run.style.ink));
/** The least size of a square on the screen, in pixels, at which its scale is used. */
const SMALLEST_SQUARE = 0.7;

/** How many cells a side to put in one square, at this many metres to a pixel. */
export function factorFor(metresPerPixel) {
  const fits = (factor) => factor * Math.max(grid.dx, grid.dy) >= SMALLEST_SQUARE * metresPerPixel;
  return run.factors.find(fits) ?? run.factors.at(-1);
}

/**
 * Fetch the cells of a view, and return a function that paints them on a canvas at once.
 *
 * A view has `west` and `north` in metres, `width` and `height` in CSS pixels, `metresPerPixel` and
 * `factor`. `shown` has the `source`, the `map`, `hasClasses` and the `landslides` to draw.
 */
export async function painterOf(view, { source, map, hasClasses, landslides }, density) {
  const size = { width: Math.round(view.width * density), height: Math.round(view.height * density) };
  const across = view.width * view.metresPerPixel / size.width, down = view.height * view.metresPerPixel / size.height;
  const columns = spansOf(size.width, (view.west - grid.west) / grid.dx, across / grid.dx, view.factor, grid.width);
  const rows = spansOf(size.height, (grid.north - view.north) / grid.dy, down / grid.dy, view.factor, grid.height);
  if (!columns.length || !rows.length) return () => {};
  const [top, height] = reachOf(rows), [left, width] = reachOf(columns);
  const cells = await source.cells(map, view.factor, { top, left, height, width });
  return (canvas) => {
    const pen = Object.assign(canvas, size).getContext("2d"), image = pen.createImageData(size.width, size.height);
    fillPixels(image, cells, rows, columns, hasClasses, Math.round(density));
    pen.putImageData(image, 0, 0);
    pen.scale(density, density);
    drawLandslides(pen, view, landslides);
  };
}

/** For each pixel on the grid: the squares that it stands for, and the two nearest for shading. */
function spansOf(count, start, step, factor, cells) {
  const spans = [], last = Math.ceil(cells / factor) - 1, within = (at) => Math.min(Math.max(at, 0), last);
  for (let pixel = 0; pixel < count; pixel++) {
    const [low, middle, high] = [0, 0.5, 1].map((part) => start + (pixel + part) * step);
    // The cells whose centres lie in the pixel, or else the one under its centre.
    const [from, to] = step > 1 ? [Math.round(low), Math.round(high) - 1] : [Math.floor(middle), Math.floor(middle)];
    if (to < 0 || from >= cells) continue;
    const between = within(middle / factor - 0.5), near = Math.floor(between);
    const [first, final] = [from, to].map((cell) => within(Math.floor(cell / factor)));
    spans.push({ pixel, first, final, near, next: within(near + 1), weight: between - near });
  }
  return spans;
}

function reachOf(spans) {
  const start = Math.min(spans[0].first, spans[0].near);
  return [start, Math.max(spans.at(-1).final, spans.at(-1).next) + 1 - start];
}

function fillPixels({ data, width }, cells, rows, columns, hasClasses, density) {
  const { codes, relief } = cells, period = run.style.period * density, thick = period / 4;
  const startOf = (row) => (row - cells.top) * cells.width - cells.left;
  for (const row of rows) {
    const upper = startOf(row.near), lower = startOf(row.next);
    for (const { pixel, first, final, near, next, weight } of columns) {
      let rank = 0, marks = 0;
      for (let line = row.first; line <= row.final; line++) {
        for (let at = startOf(line) + first; at <= startOf(line) + final; at++) {
          rank = Math.max(rank, codes[at] & (STRIPES - 1));
          marks |= codes[at];
        }
      }
      if (!rank) continue;
      const isLand = run.keys[rank].code > 0;
      const above = relief[upper + near] * (1 - weight) + relief[upper + next] * weight;
      const below = relief[lower + near] * (1 - weight) + relief[lower + next] * weight;
      const light = isLand ? (above * (1 - row.weight) + below * row.weight) / 255 : 1;
      const isInked = (marks & STRIPES && (pixel + row.pixel) % period < thick)
        || (marks & DOTS && pixel % period < thick && row.pixel % period < thick);
      const isBare = isLand && !hasClasses, colour = isInked && hasClasses ? INKS[rank] : PALETTE[rank];
      const shade = run.style.darkest + (1 - run.style.darkest) * light, out = 4 * (row.pixel * width + pixel);
      for (let channel = 0; channel < 3; channel++) data[out + channel] = isBare ? 90 + 160 * light : colour[channel] * shade;
      data[out + 3] = 255;
    }
  }
}

/** White in a dark ring, so that a dot shows on every class. */
function drawLandslides(pen, view, places) {
  const radius = Math.min(Math.max(grid.dx / view.metresPerPixel, 1.8), 4.5);
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: run.style.ink, lineWidth: radius / 2.5 });
  for (const { x, y } of places) {
    const left = (x - view.west) / view.metresPerPixel, top = (view.north - y) / view.metresPerPixel;
    if (Math.min(left, top, view.width - left, view.height - top) < -2 * radius) continue;
    pen.beginPath();
    pen.arc(left, top, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}

/** The red, green and blue of any colour that CSS knows. */
function channelsOf(colour) {
  const pen = Object.assign(document.createElement("canvas").getContext("2d"), { fillStyle: colour });
  return [1, 3, 5].map((at) => parseInt(pen.fillStyle.slice(at, at + 2), 16));
}
