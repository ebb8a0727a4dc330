// The offline report's source of cells and answers: the arrays in this file. See also served.js.
import { boxOf, keyOf, run, shapeAt } from "./run.js";

const UNKNOWN_SCORE = 255;
const IN_FULL = "“lsscloud view” and “lsscloud explain” have them.";

export class EmbeddedSource {
  #factor = run.factors[0];
  #shape = shapeAt(this.#factor);
  #arrays = new Map();

  /** Codes and relief on a window of squares that holds the one asked for. */
  async cells(map) {
    const [codes, relief] = await Promise.all([this.#array(`codes-${map.name}`), this.#array("relief", decodePicture)]);
    return { top: 0, left: 0, ...this.#shape, codes, relief };
  }

  async landslides() {
    const marked = (await this.#array("landslides")) ?? [], places = [], { width } = this.#shape;
    for (let at = marked.indexOf(1); at >= 0; at = marked.indexOf(1, at + 1)) {
      const box = this.#box(Math.floor(at / width), at % width);
      places.push({ x: (box.west + box.east) / 2, y: (box.south + box.north) / 2 });
    }
    return places;
  }

  /** What the maps say of a cell. If `square` is given, the answer is of that whole square. */
  async place(cell) {
    const [row, column] = [cell.row, cell.column].map((at) => Math.floor(at / this.#factor));
    const at = row * this.#shape.width + column, maps = {};
    let code;
    for (const { name } of run.maps) {
      code = (await this.#array(`codes-${name}`))[at];
      const score = (await this.#array(`scores-${name}`))?.[at] ?? UNKNOWN_SCORE;
      maps[name] = {
        code: keyOf(code).code,
        score: score === UNKNOWN_SCORE ? null : (score / 100).toFixed(2),
        isUnfamiliar: Boolean(code & run.bits.stripes),
      };
    }
    return {
      maps,
      ground: keyOf(code).code ? null : keyOf(code).label,
      cautions: code & run.bits.dots ? [run.cautions.join(", or ")] : [],
      unit: (await this.#unitCells())?.[at],
      square: this.#factor > 1 ? this.#box(row, column) : null,
    };
  }

  async unit(id) {
    if (id === undefined) return null;
    const ids = await this.#array("unit-id");
    if (!ids) throw new Error(`This run’s ${run.unitCount.toLocaleString("en")} slope units do not fit in one file. ${IN_FULL}`);
    const row = ids.indexOf(id), unit = { row };
    if (row < 0) return null;
    for (const { dataset } of document.querySelectorAll('[data-array^="unit-"]')) {
      unit[dataset.array.slice("unit-".length)] = (await this.#array(dataset.array))[row];
    }
    return { ...unit, outline: this.#factor === 1 ? await this.#outline(unit) : null };
  }

  /** The reasons for a model's score, which this file has for each unit’s highest-scoring cell. */
  async reasons(map, cell, findingUnit) {
    const unit = await findingUnit, sentences = run.reasons[map.name], indices = await this.#array(`reasons-${map.name}`);
    if (!sentences) return map.hasCurves ? { note: `This file holds no reasons for this map. ${IN_FULL}` } : {};
    if (!unit || unit[`highest-${map.name}`] === UNKNOWN_SCORE) return {};
    const each = indices.length / run.unitCount;
    const own = [...indices.subarray(unit.row * each, (unit.row + 1) * each)].filter(Boolean);
    const note = own.length ? null : "Nothing sets it apart from typical ground.";
    return { sentences: own.map((index) => sentences[index]), note };
  }

  /** The sides of a unit's cells that face another unit, as lines of x and y. */
  async #outline({ id, top, left, height, width }) {
    const units = await this.#unitCells(), across = this.#shape.width, lines = [];
    const isOwn = (row, column) => column >= 0 && column < across && units[row * across + column] === id;
    for (let row = top; row <= top + height; row++) {
      for (let column = left; column <= left + width; column++) {
        const { west, east, south, north } = this.#box(row, column);
        if (isOwn(row, column) !== isOwn(row - 1, column)) lines.push([[west, north], [east, north]]);
        if (isOwn(row, column) !== isOwn(row, column - 1)) lines.push([[west, north], [west, south]]);
      }
    }
    return lines;
  }

  #box(row, column) {
    return boxOf(row * this.#factor, column * this.#factor, this.#factor, this.#factor);
  }

  #unitCells() {
    return this.#array("units", async (text) => new Uint32Array(await inflate(text)));
  }

  /** An array of the file, unpacked when it is first needed, or undefined if there is none. */
  #array(name, decode = decodePlanes) {
    if (!this.#arrays.has(name)) {
      const element = document.querySelector(`[data-array="${CSS.escape(name)}"]`);
      this.#arrays.set(name, element ? decode(element.textContent) : undefined);
    }
    return this.#arrays.get(name);
  }
}

function inflate(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

async function decodePlanes(text) {
  const size = Number(text[0]), planes = new Uint8Array(await inflate(text.slice(2)));
  if (size === 1) return planes;
  const values = new Uint32Array(planes.length / size);
  for (let plane = 0; plane < size; plane++) {
    for (let at = 0; at < values.length; at++) values[at] |= planes[plane * values.length + at] << (8 * plane);
  }
  return values;
}

async function decodePicture(base64) {
  const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${base64}` });
  await image.decode();
  const pen = new OffscreenCanvas(image.width, image.height).getContext("2d");
  pen.drawImage(image, 0, 0);
  const { data } = pen.getImageData(0, 0, image.width, image.height), greys = new Uint8Array(data.length / 4);
  for (let at = 0; at < greys.length; at++) greys[at] = data[4 * at];
  return greys;
}
