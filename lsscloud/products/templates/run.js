// The run that the page shows, and the arithmetic of its grid.

export const run = JSON.parse(document.getElementById("run").textContent);
export const { grid } = run;
export const extent = boxOf(0, 0, grid.height, grid.width);

/** The edges in metres of a window of cells. */
export function boxOf(top, left, height, width) {
  const west = grid.west + left * grid.dx, north = grid.north - top * grid.dy;
  return { west, north, east: west + width * grid.dx, south: north - height * grid.dy };
}

export function isWithin({ x, y }, box = extent) {
  return box.west <= x && x < box.east && box.south < y && y <= box.north;
}

export function cellAt({ x, y }) {
  return { row: Math.floor((grid.north - y) / grid.dy), column: Math.floor((x - grid.west) / grid.dx) };
}

/** The size of the grid in squares of `factor` cells a side. */
export function shapeAt(factor) {
  return { height: Math.ceil(grid.height / factor), width: Math.ceil(grid.width / factor) };
}

/** The label, colour and class code of a cell's code. */
export function keyOf(code) {
  return run.keys[code & (run.bits.stripes - 1)];
}

export const number = (value, digits = 3) =>
  value.toLocaleString("en", value >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });

export const asLength = (metres) => (metres >= 1000 ? `${number(metres / 1000)} km` : `${number(metres)} m`);

export const squareSide = (factor) => asLength(factor * Math.max(grid.dx, grid.dy));
