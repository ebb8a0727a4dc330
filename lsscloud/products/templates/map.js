// The report's map. Positions are in cells of the embedded grid unless they are called pixels.
const byId = (id) => document.getElementById(id);
const map = JSON.parse(byId("description").textContent);
const canvas = byId("map");
const { width, height, unitStep } = map;
const unitWidth = Math.ceil(width / unitStep);
const stretch = map.dy / map.dx;
const MOST_PIXELS_A_CELL = 60;
const OUTLINES_FROM_PIXELS = 5;

async function unpack(name) {
  const text = atob(byId(`array-${name}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

// Ids come as differences, and values as three planes that hold the top bytes of float32s.
async function loadUnits() {
  const [cells, steps, packed] = await Promise.all(["cells", "ids", "values"].map((name) => unpack(`unit-${name}`)));
  const rows = new Map();
  new Int32Array(steps).reduce((last, step, row) => (rows.set(last + step, row), last + step), 0);
  const planes = new Uint8Array(packed);
  const count = planes.length / 3;
  const bits = new Uint32Array(count).map((_, i) => (planes[i] << 8) | (planes[count + i] << 16) | (planes[2 * count + i] << 24));
  const values = new Float32Array(bits.buffer);
  const value = (id, column) => values[map.unitColumns.indexOf(column) * rows.size + rows.get(id)];
  return { cells: new Uint32Array(cells), rows, value };
}

const hillshade = new Image();
hillshade.src = `data:image/jpeg;base64,${byId("array-hillshade").textContent}`;
const classes = {};
for (const { kind } of map.models) classes[kind] = new Uint8Array(await unpack(`classes-${kind}`));
const units = await loadUnits();
const landslides = [];
if (byId("landslides")) new Uint8Array(await unpack("landslides")).forEach((marked, cell) => marked && landslides.push(cell));
await hillshade.decode();

const unitAt = (x, y) => units.cells[Math.floor(y / unitStep) * unitWidth + Math.floor(x / unitStep)];
const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const opaque = ([red, green, blue]) => ((255 << 24) | (blue << 16) | (green << 8) | red) >>> 0;
const classColours = map.classColours.map((hex) => opaque(channels(hex)));
const scoreColours = Array.from({ length: 256 }, (_, level) => {
  const position = (level / 256) * (map.scoreColours.length - 1);
  const [low, high] = [0, 1].map((next) => channels(map.scoreColours[Math.floor(position) + next]));
  return opaque(low.map((value, i) => value + (high[i] - value) * (position % 1)));
});

function picture(colourOf) {
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let cell = 0; cell < pixels.length; cell++) pixels[cell] = colourOf(cell);
  const layer = Object.assign(document.createElement("canvas"), { width, height });
  layer.getContext("2d").putImageData(image, 0, 0);
  return layer;
}

const view = { x: 0, y: 0, scale: 1 };
const overlay = document.createElement("canvas");
let colours, doubtful, selected, waiting;

function restyle() {
  const kind = byId("model").value;
  const shown = byId("view").value;
  const codes = classes[kind];
  const column = map.models.find((model) => model.kind === kind).scores;
  let lastUnit, lastColour;
  const colourOf = {
    cells: (cell) => classColours[codes[cell] % map.outside],
    terrain: () => 0xffffffff,
    units(cell) {
      const id = unitAt(cell % width, Math.floor(cell / width));
      if (id !== lastUnit) {
        const score = units.value((lastUnit = id), column);
        lastColour = score >= 0 ? scoreColours[Math.floor(score * 255)] : classColours.at(-1);
      }
      return lastColour;
    },
  }[shown];
  colours = picture((cell) => (codes[cell] === map.noLand ? 0 : colourOf(cell)));
  const hasDoubt = shown !== "terrain" && codes.some((code) => code >= map.outside);
  doubtful = hasDoubt && picture((cell) => (codes[cell] >= map.outside ? 0xff000000 : 0));
  byId("outside").hidden = !hasDoubt;
  for (const entry of document.querySelectorAll("[data-views]")) entry.hidden = !entry.dataset.views.includes(shown);
  if (selected) select(selected.x, selected.y);
  redraw();
}

function redraw() {
  waiting ||= requestAnimationFrame(() => {
    waiting = 0;
    draw();
    document.body.dataset.ready = "true";
  });
}

const toPixels = (x, y) => [
  (x - view.x) * view.scale + canvas.clientWidth / 2,
  (y - view.y) * view.scale * stretch + canvas.clientHeight / 2,
];
const toCells = (left, top) => [
  view.x + (left - canvas.clientWidth / 2) / view.scale,
  view.y + (top - canvas.clientHeight / 2) / (view.scale * stretch),
];

function cleared(target) {
  target.width = Math.round(canvas.clientWidth * devicePixelRatio);
  target.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const pen = target.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

function place(pen, image, blend, smooth = view.scale < 2) {
  pen.globalCompositeOperation = blend;
  pen.imageSmoothingEnabled = smooth;
  pen.imageSmoothingQuality = "high";
  pen.drawImage(image, ...toPixels(0, 0), width * view.scale, height * view.scale * stretch);
  pen.globalCompositeOperation = "source-over";
}

function stroke(pen, path, colour, lineWidth) {
  Object.assign(pen, { strokeStyle: colour, lineWidth, lineCap: "square" });
  pen.stroke(path);
}

function draw() {
  const pen = cleared(canvas);
  place(pen, hillshade, "source-over", true);
  place(pen, colours, "multiply");
  place(pen, colours, "destination-in");
  if (doubtful) {
    const hatch = cleared(overlay);
    const lines = new Path2D();
    const { clientWidth: across, clientHeight: down } = canvas;
    for (let left = 0; left < across + down; left += 6) {
      lines.moveTo(left, 0);
      lines.lineTo(left - down, down);
    }
    hatch.fillStyle = "#fff6";
    hatch.fillRect(0, 0, across, down);
    stroke(hatch, lines, "#20242a", 1.2);
    place(hatch, doubtful, "destination-in");
    pen.drawImage(overlay, 0, 0, across, down);
  }
  if (byId("view").value === "units" && view.scale * unitStep >= OUTLINES_FROM_PIXELS) {
    stroke(pen, borders(() => true), "#0005", 1);
  }
  if (byId("landslides")?.checked) drawLandslides(pen);
  if (selected?.id) {
    const outline = borders((one, other) => one === selected.id || other === selected.id);
    stroke(pen, outline, "#fff", 4);
    stroke(pen, outline, "#0b4fd1", 2);
  }
  const most = (110 / view.scale) * map.dx;
  const decade = 10 ** Math.floor(Math.log10(most));
  const metres = decade * [5, 2, 1].find((times) => times * decade <= most);
  byId("scale").textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
  byId("scale").style.width = `${(metres / map.dx) * view.scale}px`;
}

// The visible cell edges between two different units for which `wanted` holds.
function borders(wanted) {
  const path = new Path2D();
  const [left, top] = toCells(0, 0).map((edge) => Math.max(Math.floor(edge / unitStep), 0) * unitStep);
  const [right, bottom] = toCells(canvas.clientWidth, canvas.clientHeight);
  const at = (x, y) => (x >= 0 && y >= 0 && x < width && y < height ? unitAt(x, y) : 0);
  const edge = (here, beside, x, y, across, down) => {
    if (here === beside || !wanted(here, beside)) return;
    path.moveTo(...toPixels(x, y));
    path.lineTo(...toPixels(x + across, y + down));
  };
  for (let y = top; y <= Math.min(bottom, height); y += unitStep) {
    for (let x = left; x <= Math.min(right, width); x += unitStep) {
      const here = at(x, y);
      edge(here, at(x - unitStep, y), x, y, 0, unitStep);
      edge(here, at(x, y - unitStep), x, y, unitStep, 0);
    }
  }
  return path;
}

function drawLandslides(pen) {
  const crowded = landslides.length > 1000 && view.scale < 3 * wholeScale();
  const radius = crowded ? 1.1 : 2.6;
  Object.assign(pen, { fillStyle: "#111", strokeStyle: "#fff", lineWidth: 1 });
  for (const cell of landslides) {
    const [left, top] = toPixels((cell % width) + 0.5, Math.floor(cell / width) + 0.5);
    if (left < 0 || top < 0 || left > canvas.clientWidth || top > canvas.clientHeight) continue;
    pen.beginPath();
    pen.arc(left, top, radius, 0, 2 * Math.PI);
    pen.fill();
    if (!crowded) pen.stroke();
  }
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const wholeScale = () => 0.97 * Math.min(canvas.clientWidth / width, canvas.clientHeight / (height * stretch));

function moveTo(x, y, scale = view.scale) {
  Object.assign(view, { x: clamp(x, 0, width), y: clamp(y, 0, height), scale });
  redraw();
}

function zoom(factor, left = canvas.clientWidth / 2, top = canvas.clientHeight / 2) {
  const [x, y] = toCells(left, top);
  const scale = clamp(view.scale * factor, wholeScale(), Math.max(MOST_PIXELS_A_CELL, wholeScale()));
  const kept = view.scale / scale;
  moveTo(x + (view.x - x) * kept, y + (view.y - y) * kept, scale);
}

const pan = (across, down) => moveTo(view.x - across / view.scale, view.y - down / (view.scale * stretch));
const showAll = () => moveTo(width / 2, height / 2, wholeScale());

function degreesAt(x, y) {
  const last = map.degrees[0].length - 1;
  const [across, down] = [(x / width) * last, (y / height) * last];
  const [column, row] = [Math.floor(across), Math.floor(down)];
  const along = (line) => line[column] + (line[column + 1] - line[column]) * (across - column);
  const [east, north] = map.degrees.map((lines) => along(lines[row]) + (along(lines[row + 1]) - along(lines[row])) * (down - row));
  return `${north.toFixed(4)}, ${(((east + 540) % 360) - 180).toFixed(4)}`;
}

function show(lines) {
  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  byId("details").replaceChildren();
  for (const [name, value = ""] of lines) {
    byId("details").appendChild(element("div")).append(element("dt", name), element("dd", value));
  }
}

function select(x, y) {
  const code = x >= 0 && y >= 0 && x < width && y < height ? classes[byId("model").value][Math.floor(y) * width + Math.floor(x)] : map.noLand;
  selected = code === map.noLand ? null : { x, y, id: unitAt(x, y) };
  byId("unit").value = selected?.id || "";
  redraw();
  if (!selected) return show([["No land was mapped here."]]);
  const lines = [["Place", degreesAt(x, y)], ["Class here", map.classNames[code % map.outside]]];
  if (code >= map.outside) lines.push(["Caution", "unlike the training ground"]);
  if (selected.id) {
    const value = (column) => units.value(selected.id, column);
    const short = (number) => (number >= 0 ? number.toLocaleString("en", { maximumSignificantDigits: 3 }) : "not assessed");
    lines.push(
      ["Unit area", `${short(value("area_m2") / 1e4)} ha`],
      ["Mean slope", `${short(value("mean_slope"))}°`],
      ["Assessed", `${Math.round(100 * value("assessed_fraction"))}%`],
      ...map.models.map(({ scores, label }) => [`Highest, ${label}`, short(value(scores))]),
    );
  }
  show(lines);
}

byId("find").addEventListener("submit", (event) => {
  event.preventDefault();
  const id = Number(byId("unit").value);
  const cells = [];
  if (id) units.cells.forEach((here, cell) => here === id && cells.push(cell));
  if (!cells.length) return show([["No such unit shows on this map."]]);
  const cell = cells[cells.length >> 1];
  const [x, y] = [(cell % unitWidth) * unitStep + 0.5, Math.floor(cell / unitWidth) * unitStep + 0.5];
  moveTo(x, y, clamp(120 / (Math.sqrt(cells.length) * unitStep), wholeScale(), MOST_PIXELS_A_CELL));
  select(x, y);
});

const pointers = new Map();
let travelled = 0;
canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  travelled = pointers.size > 1 ? Infinity : 0;
});
canvas.addEventListener("pointermove", (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const now = [event.offsetX, event.offsetY];
  const other = [...pointers.values()].find((point) => point !== before);
  const apart = (one, two) => Math.hypot(one[0] - two[0], one[1] - two[1]);
  pointers.set(event.pointerId, now);
  travelled += apart(now, before);
  if (other) zoom(apart(now, other) / (apart(before, other) || 1), ...other);
  else pan(now[0] - before[0], now[1] - before[1]);
});
canvas.addEventListener("pointerup", (event) => {
  if (pointers.delete(event.pointerId) && travelled < 5) select(...toCells(event.offsetX, event.offsetY));
});
canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
canvas.addEventListener("wheel", (event) => {
  // With the whole area in view, the wheel goes on scrolling the page.
  if (event.deltaY > 0 && view.scale <= wholeScale()) return;
  event.preventDefault();
  zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 300), event.offsetX, event.offsetY);
}, { passive: false });
canvas.addEventListener("keydown", (event) => {
  const action = {
    ArrowLeft: () => pan(60, 0),
    ArrowRight: () => pan(-60, 0),
    ArrowUp: () => pan(0, 60),
    ArrowDown: () => pan(0, -60),
    "+": () => zoom(2),
    "-": () => zoom(0.5),
    Enter: () => select(view.x, view.y),
  }[event.key];
  if (action) event.preventDefault();
  action?.();
});
byId("zoom-in").addEventListener("click", () => zoom(2));
byId("zoom-out").addEventListener("click", () => zoom(0.5));
byId("zoom-all").addEventListener("click", showAll);
for (const id of ["model", "view"]) byId(id).addEventListener("change", restyle);
byId("landslides")?.addEventListener("change", redraw);
new ResizeObserver(() => zoom(1)).observe(canvas);
restyle();
showAll();
