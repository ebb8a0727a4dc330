// Between metres on the grid and degrees, by polynomials through a lattice of exact nodes. They
// interpolate directions from the Earth's centre, which are smooth at the poles and at 180°.
import { extent, run } from "./run.js";

const { nodes } = run;
const RADIAN = Math.PI / 180;
/** Steps of Newton's method, and the miss in radians, about 6 cm, that counts as none. */
const STEPS = 12, NEAR = 1e-8;
const directions = nodes.degrees.map((row) => row.map(([longitude, latitude]) => directionOf(longitude, latitude)));

/** Where `toDegrees` holds. */
export const charted = { west: nodes.x[0], east: nodes.x.at(-1), south: nodes.y[0], north: nodes.y.at(-1) };

export function toDegrees({ x, y }) {
  const [a, b, c] = directionAt(x, y);
  return { longitude: Math.atan2(b, a) / RADIAN, latitude: Math.atan2(c, Math.hypot(a, b)) / RADIAN };
}

/** The place on the grid, or null if it is far from the map. */
export function fromDegrees({ longitude, latitude }) {
  const wanted = directionOf(longitude, latitude);
  let x = (extent.west + extent.east) / 2, y = (extent.south + extent.north) / 2;
  for (let step = 0; step < STEPS; step++) {
    const here = directionAt(x, y);
    const [miss, east, north] = [wanted, directionAt(x + 1, y), directionAt(x, y + 1)]
      .map((other) => other.map((part, axis) => part - here[axis]));
    const ee = dot(east, east), en = dot(east, north), nn = dot(north, north);
    x += (nn * dot(east, miss) - en * dot(north, miss)) / (ee * nn - en * en);
    y += (ee * dot(north, miss) - en * dot(east, miss)) / (ee * nn - en * en);
    if (Math.hypot(...miss) < NEAR) return { x, y };
  }
  return null;
}

/** Degrees clockwise from the top of the map to true north. */
export function northAngle({ x, y }) {
  const [here, east, north] = [[x, y], [x + 1, y], [x, y + 1]].map((at) => directionAt(...at)[2]);
  return Math.atan2(east - here, north - here) / RADIAN;
}

export function asDegrees(value, [positive, negative], digits) {
  return `${Math.abs(value).toFixed(digits)}° ${value < 0 ? negative : positive}`;
}

export function placeInWords(place, digits = 5) {
  const { longitude, latitude } = toDegrees(place);
  return `${asDegrees(latitude, "NS", digits)}, ${asDegrees(longitude, "EW", digits)}`;
}

function directionOf(longitude, latitude) {
  const across = Math.cos(latitude * RADIAN);
  return [across * Math.cos(longitude * RADIAN), across * Math.sin(longitude * RADIAN), Math.sin(latitude * RADIAN)];
}

function directionAt(x, y) {
  const alongX = lagrangeWeights(nodes.x, x), alongY = lagrangeWeights(nodes.y, y), sum = [0, 0, 0];
  directions.forEach((row, i) => row.forEach((node, j) => {
    for (let axis = 0; axis < 3; axis++) sum[axis] += alongY[i] * alongX[j] * node[axis];
  }));
  const length = Math.hypot(...sum);
  return sum.map((part) => part / length);
}

function lagrangeWeights(knots, at) {
  return knots.map((own) => knots.reduce((weight, other) => (other === own ? weight : weight * (at - other) / (own - other)), 1));
}

function dot(first, second) {
  return first.reduce((sum, part, axis) => sum + part * second[axis], 0);
}
