// The viewer's source of cells and answers: the server of `lsscloud view`. See also embedded.js.
import { run, shapeAt } from "./run.js";

const BLOCKS_KEPT = 96;

export class ServedSource {
  #blocks = new Map();

  /** Codes and relief on a window of squares of `factor` cells a side. */
  async cells(map, factor, { top, left, height, width }) {
    const codes = new Uint8Array(height * width), relief = new Uint8Array(height * width), side = run.block;
    const paste = async (row, column) => {
      const block = await this.#block(`cells/${run.maps.indexOf(map)}/${factor}/${row / side}/${column / side}`);
      const across = Math.min(side, shapeAt(factor).width - column);
      const first = Math.max(left, column), count = Math.min(left + width, column + side) - first;
      for (let line = Math.max(top, row); line < Math.min(top + height, row + side); line++) {
        const from = (line - row) * across + first - column, to = (line - top) * width + first - left;
        codes.set(block.subarray(from, from + count), to);
        relief.set(block.subarray(block.length / 2).subarray(from, from + count), to);
      }
    };
    const pasting = [];
    for (let row = top - (top % side); row < top + height; row += side) {
      for (let column = left - (left % side); column < left + width; column += side) pasting.push(paste(row, column));
    }
    await Promise.all(pasting);
    return { top, left, height, width, codes, relief };
  }

  async landslides() {
    return [];
  }

  async place({ row, column }) {
    const found = await (await ask(`place/${row}/${column}`)).json(), maps = {};
    for (const { name } of run.maps) {
      const { class_code: code, score, applicable } = found.models[name] ?? found[name];
      maps[name] = { code, score: score?.toFixed(3), isUnfamiliar: applicable === false };
    }
    const ground = found.ground === "land" ? null : found.ground;
    return { maps, ground, cautions: found.cautions, unit: found.slope_unit, elevation: found.elevation };
  }

  async unit(id) {
    return (await ask(`unit/${id}`))?.json();
  }

  async reasons(map, cell) {
    if (!cell) return map.hasCurves ? { note: "Pick a place in the unit for the reasons there." } : {};
    const found = await (await ask(`reasons/${run.maps.indexOf(map)}/${cell.row}/${cell.column}`)).json();
    return { isOfCell: true, sentences: found.reasons.map((reason) => reason.text), note: found.note };
  }

  #block(path) {
    const block = this.#blocks.get(path) ?? ask(path).then(async (reply) => new Uint8Array(await reply.arrayBuffer()));
    block.catch(() => this.#blocks.delete(path));
    // A Map keeps its order, so the first key is the one used longest ago.
    this.#blocks.delete(path);
    this.#blocks.set(path, block);
    if (this.#blocks.size > BLOCKS_KEPT) this.#blocks.delete(this.#blocks.keys().next().value);
    return block;
  }
}

/** The server's reply, or null if it has no such thing. */
async function ask(path) {
  const reply = await fetch(path).catch(() => {
    throw new Error("The viewer does not answer. If it has stopped, start “lsscloud view” again.");
  });
  if (reply.status === 404) return null;
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}
