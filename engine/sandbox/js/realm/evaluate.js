// Evaluates a node's strings for a batch of items. Each string is text and code by turns.

// @ts-types="../untyped.d.ts"
import { DateTime, Settings } from "../libraries/luxon.js";
import { draft } from "./draft.js";
import { extended } from "./extensions/index.js";
import { isDate } from "./extensions/values.js";
import { globals } from "./globals.js";
import { History } from "./history.js";
import { ask, compile, ExpressionError } from "./host.js";
import { forgetReads, withDigits, withDigitsAt } from "./integers.js";
import { Recent } from "./recent.js";
import { Variables } from "./variables.js";

const TURN_MILLISECONDS = 50;
const { now } = Date;
const { stringify } = JSON;
const NOTHING = Object.freeze(Object.create(null));
const compiled = new Recent(2000);

/** Gives a row of results for each item that it reached in its turn. */
export function handle(request) {
  Settings.defaultZone = request.facts.timezone;
  const history = new History(request);
  const rows = [];
  let deadline;
  for (const index of request.indexes) {
    const results = request.strings.map((parts) => encoded(() => new Evaluation(request, history, index).value(parts)));
    rows.push(`[${results.join()}]`);
    deadline ??= now() + TURN_MILLISECONDS; // the first item pays for what is fetched for the whole batch
    if (now() > deadline) break;
  }
  return `[${rows.join()}]`;
}

/** One string for one item. It is also the handler of the proxy in which the code looks up every name. */
class Evaluation {
  #request;
  #history;
  #variables;
  #assigned;

  constructor(request, history, index) {
    this.#request = request;
    this.#history = history;
    this.#variables = new Variables(request.facts, history, index);
  }

  value(parts) {
    if (parts.length === 3 && !parts[0] && !parts[2]) return this.#run(parts[1]);
    return parts.map((part, position) => position % 2 ? this.#part(part) : part).join("");
  }

  has(_, name) {
    return name !== "__extended" && name !== "__link";
  }

  get(_, name) {
    if (typeof name !== "string") return undefined;
    if (this.#assigned?.has(name)) return this.#assigned.get(name);
    if (Object.hasOwn(this.#request.variables, name)) return draft(this.#request.variables[name]);
    if (name === "$evaluateExpression") return this.#evaluateExpression.bind(this);
    if (name === "$parameter") return this.#resolved(this.#variables.$rawParameter);
    return globals.get(name) ?? (name.startsWith("$") ? this.#variables[name] : undefined);
  }

  set(_, name, value) {
    (this.#assigned ??= new Map()).set(name, value);
    return true;
  }

  #run(code) {
    const run = compiled.get(code, () => compile(code));
    try {
      return run.call(NOTHING, new Proxy(NOTHING, this), extended);
    } catch (error) {
      if (error instanceof ExpressionError || error?.message?.startsWith("Invalid regular expression")) throw error;
    }
  }

  #part(code) {
    const text = this.#text(this.#run(code));
    forgetReads();
    return text;
  }

  #text(value) {
    const splices = this.#request.spliceJson;
    if (splices && typeof value === "object" && !isDate(value)) return stringify(value, keepingDigits);
    return !splices && (value === null || value === undefined || Number.isNaN(value)) ? "" : withDigits(String(value));
  }

  #evaluateExpression(text, index = this.#variables.$itemIndex) {
    return new Evaluation(this.#request, this.#history, index).value(ask("split", String(text)));
  }

  /** A parameter, with each expression in it evaluated when it is read. */
  #resolved(parameter) {
    if (typeof parameter === "string" && parameter.startsWith("=")) return this.#evaluateExpression(parameter.slice(1));
    if (typeof parameter !== "object" || parameter === null) return parameter;
    return new Proxy(parameter, { get: (fields, key) => this.#resolved(fields[key]) });
  }
}

/** @this {object} */
function keepingDigits(key, value) {
  return withDigitsAt(this, key, value);
}

/** @this {object} */
function asData(key, value) {
  if (typeof value === "function") throw new ExpressionError("the expression gives a function: add () to call it");
  if (typeof value === "symbol") throw new ExpressionError("the expression gives a symbol, which is not data");
  return typeof value === "bigint" ? String(value) : withDigitsAt(this, key, value);
}

/** `[value]`, or `[]` for undefined, or an object for what JSON cannot say. */
function encoded(evaluate) {
  try {
    forgetReads();
    const value = evaluate();
    if (typeof value === "number" && !Number.isFinite(value)) return `{"number":"${value}"}`;
    if (value instanceof DateTime && !value.isValid) return stringify([String(value)]);
    const json = stringify(value, asData) ?? "";
    return isDate(value) && json.startsWith('"') ? `{"date":${json}}` : `[${json}]`;
  } catch (error) {
    return stringify({ error: error instanceof Error ? String(error.message) : "the expression's value is not data" });
  }
}
