// A script with its input and its variables, from its start to its outcome. engine/nodes/transform/code/ judges what it returns.

import { History } from "../history.js";
import { Recent } from "../recent.js";
import { described, functionOf } from "./errors.js";
import { Input, serialized, withFileReferences } from "./items.js";
import { Names } from "./names.js";
import { current } from "./run.js";

const compiled = new Recent(200);

export class Script {
  /** What a name that starts with `$` means just now, and `items` and the like. */
  names;
  /** What the names of all items have in common. */
  shared;
  #start;
  #results = [];
  #failure;
  #done = false;

  constructor(start) {
    this.#start = start;
  }

  get timezone() {
    return this.#start.facts.timezone;
  }

  start() {
    const { facts, input, itemCount, foreseen, perItem, legacy, tool } = this.#start;
    const indexes = Array.from({ length: itemCount }, (_, index) => index);
    const history = new History({ facts, indexes, items: [], answers: [], outputs: [], ...foreseen });
    facts.now = current.tape.observe("start", () => facts.now);
    this.shared = {
      facts,
      history,
      input: new Input(input, facts.input.source),
      perItem,
      legacy,
      tool,
      staticData: {},
    };
    this.#runFor(perItem ? indexes : [tool?.item ?? 0]).then(() => this.#done = true, (error) => this.fail(error));
  }

  fail(error) {
    this.#failure ??= { ...described(error), item: this.#start.perItem ? this.#results.length : undefined };
  }

  /** JSON text, once the script has ended. Each result is `[value]`, or `[]` for undefined, or an error. */
  outcome() {
    if (this.#failure) return serialized({ failure: this.#failure });
    if (!this.#done) return undefined;
    try {
      const results = this.#results.map((each) => Array.isArray(each) ? each.map(withFileReferences) : each);
      return serialized({ results, staticData: this.shared?.staticData });
    } catch (error) {
      return serialized({ unreadable: described(error).message });
    }
  }

  async #runFor(indexes) {
    const { code, perItem, continues } = this.#start;
    for (const index of indexes) {
      this.names = new Names(this.shared, index);
      try {
        const value = await compiled.get(code, () => functionOf("async function ()", code)).call(globalThis);
        this.#results.push(value === undefined ? [] : [this.names.completed(value)]);
      } catch (error) {
        if (!(perItem && continues)) throw error;
        this.#results.push(described(error));
      }
    }
  }
}
