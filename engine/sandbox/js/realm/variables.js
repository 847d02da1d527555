// The `$` variables that describe the execution. The other half is engine/expressions/variables.py.

// @ts-types="../untyped.d.ts"
import { DateTime } from "../libraries/luxon.js";
import { draft } from "./draft.js";
import { expect } from "./extensions/values.js";
import { ask } from "./host.js";

const LATEST = -1;

/** What a script sees for one input item. Every getter whose name starts with `$` is a variable. */
export class Variables {
  #facts;
  #history;
  #index;
  #now;
  #drafts = new Map();

  constructor(facts, history, index) {
    this.#facts = facts;
    this.#history = history;
    this.#index = index;
  }

  get $thisItem() {
    return this.#own(this.#history.inputItem(this.#index));
  }
  get $json() {
    return this.$thisItem?.json ?? {};
  }
  get $data() {
    return this.$json;
  }
  get $binary() {
    const described = (file) => Object.keys(file).filter((key) => key !== "data").map((key) => [key, file[key]]);
    const files = Object.entries(this.#history.inputItem(this.#index)?.binary ?? {});
    return Object.fromEntries(files.map(([field, file]) => [field, Object.fromEntries(described(file))]));
  }
  get $itemIndex() {
    return this.#index;
  }
  get $thisItemIndex() {
    return this.#index;
  }
  get $position() {
    return this.#index;
  }
  get $runIndex() {
    return this.#facts.runIndex;
  }
  get $thisRunIndex() {
    return this.#facts.runIndex;
  }
  get $prevNode() {
    const [name, runIndex, outputIndex] = this.#facts.input.source ?? [];
    return { name, outputIndex, runIndex };
  }

  get $input() {
    const { input } = this.#facts;
    return hidden({
      ...this.#listing(() => input),
      item: () => this.$thisItem,
      params: () => this.#ask("parameters", input.source[0]),
      context: () => this.#ask("context", input.source[0]),
    });
  }

  get $() {
    return (name) => {
      const node = String(name);
      const isExecuted = this.#history.ask("hasRun", node);
      const itemMatching = (index) => {
        expect(Number.isSafeInteger(index), "itemMatching() takes the index of an input item");
        return this.#own(this.#history.origin(node, index));
      };
      const pairedItem = (index = this.#index) => itemMatching(index);
      return hidden({
        ...this.#listing((output, run) => this.#output(node, output, run)),
        isExecuted: () => isExecuted,
        itemMatching: () => itemMatching,
        pairedItem: () => pairedItem,
        item: pairedItem,
        params: () => this.#ask("parameters", node),
        context: () => this.#ask("context", node),
      });
    };
  }

  /** The older way to read a node, by position instead of by lineage. */
  get $node() {
    return lookUp((node) => {
      const hasRun = this.#history.ask("hasRun", node);
      const item = () => {
        const found = this.#history.item(this.#output(node), this.#index);
        expect(found, `the node "${node}" has no item ${this.#index}`);
        return this.#own(found);
      };
      const details = hidden({
        parameter: () => this.#ask("parameters", node),
        context: () => this.#ask("context", node),
        runIndex: () => hasRun ? this.#output(node).source[1] : -1,
      });
      return lazy(details, { binary: () => item().binary ?? {}, data: () => item().json, json: () => item().json });
    });
  }
  get $items() {
    return (node, output = 0, run = LATEST) =>
      this.#own(this.#history.all(node === undefined ? this.#facts.input : this.#output(String(node), output, run)));
  }
  get $item() {
    return (index) => {
      expect(index >= 0 && index < this.#facts.input.length, `there is no input item ${index}`);
      return new Variables(this.#facts, this.#history, Number(index));
    };
  }
  get $getPairedItem() {
    return (node, { previousNode, previousNodeRun, previousNodeOutput }, pairing) => {
      const { source } = this.#output(String(previousNode), previousNodeOutput ?? 0, previousNodeRun ?? 0);
      const origin = this.#history.ask("origin", String(node), source, Number(pairing.item ?? pairing));
      return this.#own(this.#history.item({ source: origin.slice(0, 3), length: Infinity }, origin[3]));
    };
  }

  /** The arguments of a tool. Outside a tool they read the input item. */
  get $fromAI() {
    return (key, _description, _type, fallback) => {
      expect(/^[\w-]{1,64}$/.test(key ?? ""), "$fromAI() takes a key of 1 to 64 letters, digits, _ and -");
      const given = this.#facts.toolArguments;
      if (given) return Object.hasOwn(given, key) ? this.#own(given[key]) : fallback;
      return this.$json.query?.[key] ?? this.$json[key] ?? fallback;
    };
  }
  get $fromAi() {
    return this.$fromAI;
  }
  get $fromai() {
    return this.$fromAI;
  }
  get $tool() {
    return {};
  }
  get $self() {
    return {};
  }

  get $workflow() {
    return this.#own(this.#facts.workflow);
  }
  get $execution() {
    const customData = {
      set: (key, value) => void ask("setLabel", key, value),
      setAll: (labels) => Object.entries(labels).forEach(([key, value]) => customData.set(key, value)),
      get: (key) => new Map(Object.entries(this.labels())).get(key),
      getAll: () => this.labels(),
    };
    const execution = { id: this.$executionId, mode: this.$mode === "manual" ? "test" : "production" };
    return lazy(Object.defineProperty(execution, "customData", { value: customData }), {
      resumeUrl: () => this.$resumeWebhookUrl,
      resumeFormUrl: () => this.#ask("resumeFormUrl"),
    });
  }
  get $executionId() {
    return this.#facts.execution.id;
  }
  get $resumeWebhookUrl() {
    return this.#ask("resumeUrl");
  }
  get $mode() {
    return this.#facts.execution.mode;
  }
  get $nodeId() {
    return this.#facts.node.id ?? undefined;
  }
  get $nodeVersion() {
    return this.#facts.node.version;
  }
  get $webhookId() {
    return this.#facts.node.webhookId ?? undefined;
  }
  get $rawParameter() {
    return this.#ask("parameters", this.#facts.node.name);
  }
  get $env() {
    return lookUp((name) => this.#ask("environment", name) ?? undefined);
  }
  get $vars() {
    return { ...this.#ask("variables") };
  }
  get $now() {
    return this.#now ??= DateTime.fromMillis(this.#facts.now);
  }
  get $today() {
    return this.$now.startOf("day");
  }

  #listing(choose) {
    const pick = (output, position) => this.#own(this.#history.item(output, position(output.length)));
    return {
      all: () => (output, run) => this.#own(this.#history.all(choose(output, run))),
      first: () => (output, run) => pick(choose(output, run), () => 0),
      last: () => (output, run) => pick(choose(output, run), (length) => length - 1),
    };
  }

  #output(node, output, run) {
    const [outputNumber, runNumber] = [Number(output ?? 0), Number(run ?? LATEST)];
    expect([outputNumber, runNumber].every(Number.isSafeInteger), "an output and a run are given by their numbers");
    return this.#history.ask("output", node, output == null ? null : outputNumber, runNumber);
  }

  /** Never cached, since the script itself may change them. */
  labels() {
    return ask("labels");
  }

  #ask(...question) {
    return this.#own(this.#history.ask(...question));
  }

  /** The same draft each time, so that a script sees its own changes and `===` holds. */
  #own(shared) {
    if (!this.#drafts.has(shared)) this.#drafts.set(shared, draft(shared));
    return this.#drafts.get(shared);
  }
}

/** Adds fields that are worked out only if they are read. */
function lazy(object, getters, enumerable = true) {
  for (const key in getters) Object.defineProperty(object, key, { get: getters[key], enumerable });
  return object;
}

/** An object with such fields, which stay out of its JSON. */
function hidden(getters) {
  return lazy({}, getters, false);
}

/** An object that seems to have every field. */
function lookUp(find) {
  return new Proxy({}, { get: (_, key) => typeof key === "string" && key !== "toJSON" ? find(key) : undefined });
}
