// The items of the execution so far, fetched from the server when first read. A source is `[node, run, output]`, and
// a place is a source and an index. What comes from here is shared: scripts get drafts of it.

import { ask, ExpressionError } from "./host.js";
import { Recent } from "./recent.js";

// Finished runs never change, so their items serve later batches and later nodes too.
const fetched = new Recent(32);

/** Lasts for one request. */
export class History {
  #memo;
  #indexes;
  #sent;
  #input;
  #answers;
  #small;

  /** A request brings what engine/expressions/prefetch.py expects to be read. */
  constructor({ facts, indexes, items, answers, outputs }) {
    this.#memo = facts.memo;
    this.#indexes = indexes;
    this.#input = facts.input;
    this.#sent = new Map(items.map(([index, item]) => [index, withFiles(item, [...facts.input.source, index])]));
    this.#answers = new Map(answers.map(([question, answer]) => [JSON.stringify(question), answer]));
    this.#small = new Map(outputs.map(([source, all]) => [this.#key(source), { all: allWithFiles(all, source) }]));
  }

  /** Asks each question once. */
  ask(...question) {
    return this.#once(JSON.stringify(question), () => ask(question[0], ...question.slice(1)));
  }

  inputItem(index) {
    return this.#sent.get(index) ?? this.item(this.#input, index);
  }

  /** An output is a source and its length. */
  all({ source, length }) {
    if (!length) return [];
    const cached = this.#cached(source);
    return cached.all ??= allWithFiles(ask("items", source), source);
  }

  item({ source, length }, index) {
    if (!(index >= 0 && index < length)) return undefined;
    if (!this.#lookUp([...source, index])) {
      // What one item reads at its own position, the rest of the batch will too.
      const wanted = this.#indexes.includes(index) && index > 0 ? this.#indexes : [index];
      this.#fetch(wanted.filter((each) => each < length).map((each) => [...source, each]));
    }
    return this.#lookUp([...source, index]);
  }

  /** The item of `node` that an input item was made from. */
  origin(node, index) {
    const batch = this.#once(`origins ${node}`, () => this.#origins(node, this.#indexes));
    const origin = batch.get(index) ?? this.#origins(node, [index]).get(index);
    if (typeof origin === "string") throw new ExpressionError(origin);
    return origin;
  }

  /** For each index, the item or the reason why there is none. */
  #origins(node, indexes) {
    const places = this.ask("origins", node, indexes);
    const found = new Map();
    for (const run of Map.groupBy(places.filter(Array.isArray), (place) => `${place[1]} ${place[2]}`).values()) {
      this.#fetch(run);
      for (const place of run) found.set(place, this.#lookUp(place));
    }
    return new Map(indexes.map((index, position) => [index, found.get(places[position]) ?? places[position]]));
  }

  /** The places are all in one output. */
  #fetch(places) {
    const missing = [...new Map(places.map((place) => [place[3], place])).values()].filter((p) => !this.#lookUp(p));
    if (!missing.length) return;
    const { some } = this.#cached(missing[0]);
    ask("itemsAt", missing).forEach((item, n) => some.set(missing[n][3], withFiles(item, missing[n])));
  }

  #lookUp(place) {
    const { all, some } = this.#cached(place);
    return all ? all[place[3]] : some.get(place[3]);
  }

  #cached(source) {
    const key = this.#key(source);
    return this.#small.get(key) ?? fetched.get(key, () => ({ all: undefined, some: new Map() }));
  }

  #key([node, run, output]) {
    return `${this.#memo} ${run} ${output} ${node}`;
  }

  #once(key, make) {
    if (!this.#answers.has(key)) this.#answers.set(key, make());
    return this.#answers.get(key);
  }
}

function allWithFiles(items, source) {
  return items.map((item, index) => withFiles(item, [...source, index]));
}

/** A file arrives with its size in place of its bytes, which are fetched if they are read. */
function withFiles(item, place) {
  for (const [field, file] of Object.entries(item.binary ?? {})) {
    file.fileSize ??= readableSize(file.data);
    Object.defineProperty(file, "data", { enumerable: true, get: () => ask("bytes", place, field) });
  }
  return item;
}

export function readableSize(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}
