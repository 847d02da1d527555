// A realm is a set of globals and prototypes of its own, in which the modules under realm/ run beside users' code.
// Only text crosses its border: any object from out here would lead, by its constructor, to this side's globals.

import vm from "node:vm";
import { services as usualServices } from "./services.js";
import { sources as usualSources } from "./sources.js";
import { invalidExpression } from "./syntax.js";

const ORPHAN_TIMEOUT = { timeout: Number(Deno.args[0]) || undefined };
const dispatch = new vm.Script("dispatch()");

export class Realm {
  #context = vm.createContext(vm.constants.DONT_CONTEXTIFY, {
    codeGeneration: { strings: false, wasm: false },
    microtaskMode: "afterEvaluate",
  });
  #modules = new Map();
  #request = "";
  #sources;

  /**
   * @param {string} entry The module that exports `handle(request)`.
   * @param {(code: string) => string} translate Turns users' code into the source of a function.
   */
  constructor(entry, translate, { services = usualServices, sources = usualSources } = {}) {
    this.#sources = sources;
    const main = this.#load(entry);
    main.instantiate();
    main.evaluate();
    this.#load("realm/host.js").namespace.connect(main.namespace.handle, {
      request: () => this.#request,
      call: (service, argument) => services[service](argument),
      compile: (code) => this.#compile(code, translate),
    });
  }

  /** Both the request and the result are JSON text. */
  run(request) {
    this.#request = request;
    const result = dispatch.runInContext(this.#context, ORPHAN_TIMEOUT);
    // Users' code can change the realm's own, but must not put a line of its own making on the pipe.
    return typeof result === "string" && !result.includes("\n") ? result : "null";
  }

  /** The function, or the text of its syntax error. */
  #compile(code, translate) {
    try {
      return vm.runInContext(translate(code), this.#context);
    } catch (error) {
      return invalidExpression(code, error);
    }
  }

  #load(path) {
    if (!this.#modules.has(path)) {
      /** @type {any} */
      const module = new vm.SourceTextModule(this.#sources[path], { context: this.#context, identifier: path });
      this.#modules.set(path, module);
      module.linkRequests(module.moduleRequests.map(({ specifier }) => this.#load(resolve(specifier, path))));
    }
    return this.#modules.get(path);
  }
}

function resolve(specifier, importer) {
  return new URL(specifier, `file:///${importer}`).pathname.slice(1);
}
