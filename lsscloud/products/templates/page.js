// The page: its controls, and the questions that they put to the source of cells and answers.
import { answerFor } from "./answer.js";
import { EmbeddedSource } from "./embedded.js";
import { drawFrame } from "./frame.js";
import { ScreenMap } from "./map.js";
import { openSectionsForPrint, PaperMap } from "./printing.js";
import { boxOf, cellAt, grid, isWithin, run, squareSide } from "./run.js";
import { ServedSource } from "./served.js";
import { understand } from "./typing.js";

const byId = (id) => document.getElementById(id);
const source = run.block ? new ServedSource() : new EmbeddedSource();
const knownLandslides = await source.landslides();
const shown = { source }, paperMap = new PaperMap(byId("paper"));
/** The view on the screen, and the latest question with as much of its answer as has come. */
let screenView, asked = {};

function readControls() {
  shown.map = run.maps[byId("choices").elements.map.value];
  shown.hasClasses = !byId("terrain").checked;
  shown.landslides = byId("landslides")?.checked ? knownLandslides : [];
  for (const legend of document.querySelectorAll("[data-legend]")) legend.hidden = legend.dataset.legend !== shown.map.name;
}

function chosen() {
  const { place, found, unit } = asked, roughBox = unit && !found && !unit.outline && boxOfUnit(unit);
  return { place, outline: unit?.outline, boxes: [found?.square, roughBox].filter(Boolean) };
}

function boxOfUnit({ top, left, height, width }) {
  return boxOf(top, left, height, width);
}

function showView(view) {
  screenView = view;
  drawFrame(byId("frame"), view, chosen());
  const squares = view.factor * grid.dx < view.metresPerPixel ? "pixel" : `${squareSide(view.factor)} square`;
  const isCoarse = view.factor > 1 || squares === "pixel";
  const remedy = run.factors[0] > 1 ? "“lsscloud view” shows single cells." : "Zoom in for single cells.";
  byId("coarseness").textContent = isCoarse
    ? `Each ${squares} shows the highest class in it, so the map looks redder than its table. ${remedy}`
    : `Every ${squareSide(1)} cell is shown.`;
}

function showAnswer() {
  const parts = answerFor(asked, shown.map);
  byId("answer").replaceChildren(...parts);
  byId("card").classList.toggle("open", parts.length > 0);
  drawFrame(byId("frame"), screenView, chosen());
}

/** Answer a question step by step, until a newer one is asked. */
async function lookUp({ place, id, remark, problem }) {
  const question = asked = { place, id, remark, problem }, cell = place && cellAt(place), { map } = shown;
  const learn = (facts) => Object.assign(question, facts) === asked && (showAnswer(), true);
  byId("answer").setAttribute("aria-busy", true);
  try {
    const found = place && await source.place(cell);
    if (!learn({ found }) || found?.ground || (!found && id === undefined)) return;
    const finding = source.unit(id ?? found.unit).then((unit) => {
      if (!unit && !found) throw new Error(`This run has no slope unit ${id}.`);
      if (learn({ unit }) && !found) screenMap.showBox(boxOfUnit(unit));
      return unit;
    });
    const [, reasons] = await Promise.all([finding, map.isModel ? source.reasons(map, cell, finding) : {}]);
    learn({ reasons });
  } catch (error) {
    learn({ problem: error.message });
  } finally {
    if (question === asked) byId("answer").removeAttribute("aria-busy");
  }
}

/** Keep the answer in view: beside the map, or on a phone over the half of the screen without `y`. */
function placeCard(y) {
  const card = byId("card");
  card.classList.toggle("above", y > innerHeight / 2);
  card.style.setProperty("--scrolled", `${Math.max(-byId("find").getBoundingClientRect().bottom, 0)}px`);
  card.scrollTop = 0;
}

function search(text) {
  const { place, unit: id, remark, problem } = understand(text);
  if (place) screenMap.showPlace(place);
  if (!problem) byId("stage").scrollIntoView({ block: "nearest" });
  const { top, bottom } = byId("stage").getBoundingClientRect();
  placeCard(problem ? 0 : (top + bottom) / 2);
  lookUp({ place, id, remark, problem });
}

readControls();
const screenMap = new ScreenMap(byId("map"), shown, {
  move: showView,
  rest: () => screenView && paperMap.prepare(screenView, shown),
  error: (error) => { byId("failure").textContent = `Crossed squares could not be read. ${error.message}`; },
  pick(place, click) {
    placeCard(click?.clientY);
    lookUp(isWithin(place) ? { place } : { problem: "That place is off the map." });
  },
});

byId("choices").addEventListener("change", () => {
  readControls();
  screenMap.repaint();
  paperMap.prepare(screenView, shown);
  if (asked.found || asked.unit) lookUp({ place: asked.place, id: asked.id });
});
byId("find").addEventListener("submit", (event) => {
  event.preventDefault();
  search(byId("query").value);
});
for (const button of document.querySelectorAll("[data-place]")) button.onclick = () => search(button.dataset.place);
byId("close").onclick = () => lookUp({});
byId("zoom-in").onclick = () => screenMap.zoomBy(1);
byId("zoom-out").onclick = () => screenMap.zoomBy(-1);
byId("zoom-all").onclick = () => screenMap.showAll();
addEventListener("beforeprint", () => paperMap.draw(chosen()));
openSectionsForPrint();
