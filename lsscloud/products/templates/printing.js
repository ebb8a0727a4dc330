// The map on paper: the ground that is on the screen, drawn afresh at a round scale.
import { drawFrame } from "./frame.js";
import { painterOf } from "./painting.js";
import { extent } from "./run.js";

/** What A4 and letter paper both leave for the map, under the verdict. */
const WIDEST_MM = 176, TALLEST_MM = 160;
const PIXELS_PER_MM = 96 / 25.4, PRINT_DENSITY = 2;
const ROUND_SCALES = [1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 10];

export class PaperMap {
  #figure;
  #ready;

  constructor(figure) {
    this.#figure = figure;
  }

  /** Get the cells ahead of time, since a printer waits for nothing. The screen needs the same. */
  prepare(screen, shown) {
    const ready = this.#ready = { view: viewOnPaper(screen) };
    // The screen reports a failure.
    painterOf(ready.view, shown, PRINT_DENSITY).then((paint) => { ready.paint = paint; }, () => {});
  }

  draw(chosen) {
    const { view, paint } = this.#ready, part = (selector) => this.#figure.querySelector(selector);
    Object.assign(part(".neatline").style, { width: `${view.width}px`, height: `${view.height}px` });
    part("canvas").hidden = !paint;
    paint?.(part("canvas"));
    drawFrame(part("svg"), view, chosen);
    part("figcaption").textContent = paint
      ? `Scale 1:${view.scale.toLocaleString("en")} when printed at actual size. The bar holds at any size.`
      : "The map had not loaded. Print again when it is whole on the screen.";
  }
}

function viewOnPaper(screen) {
  const west = Math.max(screen.west, extent.west), north = Math.min(screen.north, extent.north);
  const across = Math.min(screen.west + screen.width * screen.metresPerPixel, extent.east) - west;
  const down = north - Math.max(screen.north - screen.height * screen.metresPerPixel, extent.south);
  const least = 1000 * Math.max(across / WIDEST_MM, down / TALLEST_MM), power = 10 ** Math.floor(Math.log10(least));
  const scale = ROUND_SCALES.find((round) => round * power >= least) * power;
  const metresPerPixel = scale / 1000 / PIXELS_PER_MM;
  return { ...screen, west, north, scale, metresPerPixel, width: across / metresPerPixel, height: down / metresPerPixel };
}

/** Closed sections would print as bare headings. */
export function openSectionsForPrint() {
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = [...document.querySelectorAll("details:not([open])")];
    for (const section of closed) section.open = true;
  });
  addEventListener("afterprint", () => closed.forEach((section) => { section.open = false; }));
}
