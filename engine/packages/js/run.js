// One task for the server, such as one run of one node. Whatever it wants from outside, it asks the server for.

import { AsyncLocalStorage } from "node:async_hooks";
import { send } from "./pipe.js";

/** @typedef {{key?: string, item?: number, values?: object, mcpNode?: string}} Tool */
/** @type {AsyncLocalStorage<{run: Run, isUnrecorded?: boolean, isInSession?: boolean, tool?: Tool} | undefined>} */
const scope = new AsyncLocalStorage();
const runs = new Map();

export const currentRun = () => scope.getStore()?.run;
export const currentTool = () => scope.getStore()?.tool;
export const isUnrecorded = () => scope.getStore()?.isUnrecorded ?? false;
export const isInSession = () => scope.getStore()?.isInSession ?? false;
export const outsideAnyRun = (work) => scope.run(undefined, work);

export class Run {
  #asked = new Map();
  #asks = 0;
  #aborter = new AbortController();
  /** @type {Set<string>} Tokens that it was given on signing in, which the server must keep out of its log. */
  secrets = new Set();
  /** @type {string[]} The keys of the steps that a retry makes again, should this run fail. */
  failedSteps = [];

  /** @type {string | undefined} Why its last request got no answer, which nodes replace by a guess. */
  noAnswer;

  static find = (id) => runs.get(id);
  static all = () => [...runs.values()];

  constructor(start) {
    this.start = start;
    this.now = start.now; // in milliseconds; see replayable.js
    this.signal = this.#aborter.signal;
    runs.set(start.run, this);
  }

  async perform(task) {
    try {
      this.finish(await scope.run({ run: this }, task, this));
    } catch (error) {
      this.fail(error);
    }
  }

  /** Such as signing in. It has the real time and real chance, and its requests are not recorded. */
  unrecorded(work) {
    return scope.run({ ...scope.getStore(), run: this, isUnrecorded: true }, work);
  }

  /** Unrecorded too. The server passes on each answer as it comes, and drops those that are open when the run ends. */
  inSession(work) {
    return scope.run({ ...scope.getStore(), run: this, isUnrecorded: true, isInSession: true }, work);
  }

  /** Meanwhile the run is not stopped because another part of it waits. */
  async holding(work) {
    const hold = new AbortController();
    this.ask("hold", {}, { signal: hold.signal }).catch(() => {});
    try {
      return await work();
    } finally {
      hold.abort();
    }
  }

  /** Inside a tool, expressions are those of the agent's `item`, and `values` has those that read the arguments. */
  asTool(tool, work) {
    return scope.run({ run: this, tool: { ...currentTool(), ...tool } }, work);
  }

  /** Never settles once the run has ended, so that code which goes on after that gets nowhere. */
  ask(kind, request, { onPart, signal } = /** @type {any} */ ({})) {
    if (this.signal.aborted) return new Promise(() => {});
    const key = String(this.#asks++);
    const within = kind === "stream" ? undefined : currentTool()?.key; // a chunk goes to the caller as it is
    const placed = within ? { ...request, within } : request;
    send({ type: "ask", run: this.start.run, key, kind, request: placed });
    signal?.addEventListener(
      "abort",
      () => this.#asked.has(key) && send({ type: "withdraw", run: this.start.run, key }),
    );
    return new Promise((resolve, reject) => this.#asked.set(key, { resolve, reject, onPart }));
  }

  hearPart(key, part) {
    this.#asked.get(key)?.onPart?.(part);
  }

  hear(key, { result, error }) {
    const { resolve, reject } = this.#asked.get(key);
    this.#asked.delete(key);
    if (error) reject(new Error(error.message));
    else resolve(result);
  }

  /**
   * For what synchronous code needs of the server. Waiting for it would hold up every run in this process, so the run
   * ends here, and the server starts it again with what it lacked.
   */
  lack(missing) {
    this.finish({ missing });
    return new Error("the run starts again");
  }

  finish(result) {
    this.#end({ type: "returned", result });
  }

  fail(error) {
    const details = { description: this.noAnswer ?? error?.description, httpCode: error?.httpCode };
    const message = String(error?.message ?? error);
    this.#end({ type: "failed", error: { message, details }, reopen: this.failedSteps });
  }

  stop() {
    runs.delete(this.start.run);
    this.#aborter.abort();
  }

  #end(message) {
    if (this.signal.aborted) return;
    send({ ...message, run: this.start.run });
    this.stop();
  }
}
