// The names that depend on the run and on the item: those of expressions, and a few more.

import { ask } from "../host.js";
import { Variables } from "../variables.js";
import { current } from "./run.js";

/** Every getter is a global. Unlike an expression, a script gets its input items as they are, and may return them. */
export class Names extends Variables {
  #shared;
  #index;

  constructor(shared, index) {
    super(shared.facts, shared.history, index);
    this.#shared = shared;
    this.#index = index;
  }

  get $thisItem() {
    return this.#shared.input.items[this.#index];
  }
  get $input() {
    const { items } = this.#shared.input;
    return Object.create(super.$input, {
      all: { value: () => items },
      first: { value: () => items[0] },
      last: { value: () => items.at(-1) },
      item: { value: items[this.#index] },
    });
  }
  get $parameter() {
    return this.$rawParameter;
  }

  /** As in n8n, a Code node's `items` are a copy of what `$input` gives. */
  get items() {
    const { perItem, legacy, input } = this.#shared;
    return perItem ? undefined : legacy ? input.items : input.copy;
  }
  get item() {
    const { perItem, legacy } = this.#shared;
    return !perItem ? undefined : legacy ? this.$json : this.$thisItem;
  }

  get query() {
    return this.#shared.tool?.query;
  }

  get $getWorkflowStaticData() {
    return (scope) => {
      if (scope !== "global" && scope !== "node") throw new Error('static data is either "global" or "node"');
      return this.#shared.staticData[scope] ??= ask("staticData", scope);
    };
  }

  get getWorkflowStaticData() {
    return this.#legacy(this.$getWorkflowStaticData);
  }
  get getNodeParameter() {
    return this.#legacy((name, _index, fallback) => this.$rawParameter[name] ?? fallback);
  }
  get getBinaryData() {
    return this.#legacy(() => this.$thisItem.binary);
  }
  get setBinaryData() {
    return this.#legacy((files) => void (this.$thisItem.binary = files));
  }
  get getBinaryDataAsync() {
    return this.#legacy((item = this.$thisItem) => Promise.resolve(item.binary));
  }
  get setBinaryDataAsync() {
    return this.#legacy((...given) => {
      const [item, files] = this.#shared.perItem ? [this.$thisItem, ...given] : given;
      item.binary = files;
      return Promise.resolve();
    });
  }

  /** A replay must not see the labels that its later turns have set. */
  labels() {
    return JSON.parse(current.tape.observe("labels", () => JSON.stringify(super.labels())));
  }

  /** Function Item returns only an item's JSON, and the item keeps its files. */
  completed(value) {
    const { perItem, legacy } = this.#shared;
    return perItem && legacy ? { json: value, binary: this.$thisItem.binary } : value;
  }

  #legacy(value) {
    return this.#shared.legacy ? value : undefined;
  }
}
