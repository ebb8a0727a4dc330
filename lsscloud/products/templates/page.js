// The page: its controls, and the questions that they put to the source of cells and answers.
import { answerFor } from "./answer.js";
import { EmbeddedSource } from "./embedded.js";
import { drawFrame } from "./frame.js";
import { ScreenMap } from "./map.js";
import { drawForPaper, openSectionsForPrint } from "./printing.js";
import { boxOf, cellAt, grid, isWithin, run, squareSide } from "./run.js";
import { ServedSource } from "./served.js";
import { understand } from "./typing.js";

const byId = (id) => document.getElementById(id);
const source = run.block ? new ServedSource() : new EmbeddedSource();
const knownLandslides = await source.landslides();
const shown = { source };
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
async function lookUp({ place, id, remark, problem }, onUnit = () => {}) {
  const question = asked = { place, id, remark, problem }, cell = place && cellAt(place), { map } = shown;
  const learn = (facts) => Object.assign(question, facts) === asked && (showAnswer(), true);
  byId("answer").setAttribute("aria-busy", true);
  try {
    if (!learn({ found: place && await source.place(cell) })) return;
    const wanted = question.found?.ground ? undefined : id ?? (question.found?.unit || undefined);
    const unit = wanted === undefined ? null : await source.unit(wanted);
    if (id !== undefined && !unit) throw new Error(`This run has no slope unit ${id}.`);
    if (!learn({ unit })) return;
    if (unit) onUnit(unit);
    if (map.isModel && (unit || (place && !question.found.ground))) learn({ reasons: await source.reasons(map, cell, unit) });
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
  lookUp({ place, id, remark, problem }, (unit) => place || screenMap.showBox(boxOfUnit(unit)));
}

readControls();
const screenMap = new ScreenMap(byId("map"), shown, {
  move: showView,
  error: (error) => { byId("failure").textContent = `Crossed squares could not be read. ${error.message}`; },
  pick(place, click) {
    placeCard(click?.clientY);
    lookUp(isWithin(place) ? { place } : { problem: "That place is off the map." });
  },
});

byId("choices").addEventListener("change", () => {
  readControls();
  screenMap.repaint();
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
addEventListener("beforeprint", () => drawForPaper(byId("paper"), screenView, shown, chosen()));
openSectionsForPrint();
