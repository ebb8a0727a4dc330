// The map on paper: the ground that is on the screen, drawn afresh at a round scale.
import { drawFrame } from "./frame.js";
import { paintView } from "./painting.js";
import { extent } from "./run.js";

/** What A4 and letter paper both leave for the map, under the verdict. */
const WIDEST_MM = 176, TALLEST_MM = 160;
const PIXELS_PER_MM = 96 / 25.4, PRINT_DENSITY = 2;
const ROUND_SCALES = [1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 10];

export function drawForPaper(figure, screen, shown, chosen) {
  const west = Math.max(screen.west, extent.west), north = Math.min(screen.north, extent.north);
  const across = Math.min(screen.west + screen.width * screen.metresPerPixel, extent.east) - west;
  const down = north - Math.max(screen.north - screen.height * screen.metresPerPixel, extent.south);
  const least = 1000 * Math.max(across / WIDEST_MM, down / TALLEST_MM), power = 10 ** Math.floor(Math.log10(least));
  const scale = ROUND_SCALES.find((round) => round * power >= least) * power;
  const metresPerPixel = scale / 1000 / PIXELS_PER_MM;
  const view = { ...screen, west, north, metresPerPixel, width: across / metresPerPixel, height: down / metresPerPixel };
  Object.assign(figure.querySelector(".neatline").style, { width: `${view.width}px`, height: `${view.height}px` });
  figure.querySelector("figcaption").textContent =
    `Scale 1:${scale.toLocaleString("en")} when printed at actual size. The bar holds at any size.`;
  drawFrame(figure.querySelector("svg"), view, chosen);
  // The screen has loaded these cells already, so they are painted before the printer looks.
  return paintView(figure.querySelector("canvas"), view, shown, PRINT_DENSITY);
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
