// Loads the packages' code, and stands in for the parts of n8n's server that it expects.

import Module, { createRequire } from "node:module";
import { Stream } from "node:stream";
import { reading } from "./files.js";
import { fetch, withTimeLimit } from "./network.js";
import { send } from "./pipe.js";
import { inRealTime, secondsBehind } from "./replayable.js";
import { currentRun, outsideAnyRun } from "./run.js";

/** The directories of the installed packages. The first holds n8n's own. */
export const TREES = Deno.args;

// Every package must get the same copy of these, whatever it declares.
const SHARED = /^(n8n-workflow|n8n-core|n8n-nodes-base|@n8n\/di)(\/|$)/;
// Files under the enterprise licence are deleted at install, and native code is never built.
const ABSENT = /\.ee(\.js$|\/|$)|^(sqlite3|isolated-vm)$/;

export const load = createRequire(`${TREES[0]}/package.json`);
const seen = new Set();
let isLoading = false;
const internals = /** @type {any} */ (Module);
const loadModule = internals._load;

// Users' code runs in the sandbox, and never beside other workflows' secrets.
const NO_VM2 = { NodeVM: refuseScripts, VM: refuseScripts, makeResolverFromLegacyOptions() {} };

// LangChain would download its tables, in whichever run counts tokens first. n8n's package has them on disk.
const LOCAL_TOKENIZERS = {
  getEncoding: (name) => load("@n8n/ai-utilities").getEncoding(name),
  encodingForModel: (name) => load("@n8n/ai-utilities").encodingForModel(name),
};

const ADAPTED = {
  // A form that is wholly in memory would end inside `pipe`, before axios listens for that, and its request never.
  "combined-stream": (module) => (module.prototype.pipe = pipeLater, module),
  luxon: (module) => (followRunsZone(module.Settings), module),
  "@n8n/backend-network/transport": (module) => ({
    ...module,
    buildDispatcher: (proxy, guard, options) =>
      withTimeLimit(module.buildDispatcher(proxy, guard, options), options?.timeouts?.headersTimeout),
  }),
  undici: (module) => Object.assign(module, { fetch }),
  // A service turns down what is dated by a clock which stood still. The JWT node's dates are the user's own.
  jsonwebtoken: (module, user) =>
    user?.filename.endsWith("/Jwt.node.js")
      ? module
      : { ...module, sign: (claims, ...rest) => module.sign(redated(claims), ...rest) },
  aws4: (module) => ({ ...module, sign: inRealTime(module.sign) }),
  "oauth-1.0a": (module) => (module.prototype.authorize = inRealTime(module.prototype.authorize), module),
  // The node would try for a quarter of an hour, and never say that its password is wrong.
  redis: (module) => ({
    ...module,
    createClient: (given) => module.createClient({ ...given, socket: { ...given.socket, reconnectStrategy: false } }),
  }),
  ssh2: (module) => ({ ...module, Client: withoutCompression(module.Client) }),
};

/** The library has one default zone for the process, which the last workflow to use it would set for the others. */
function followRunsZone(Settings) {
  const { get, set } = /** @type {any} */ (Object.getOwnPropertyDescriptor(Settings, "defaultZone"));
  Object.defineProperty(Settings, "defaultZone", {
    get: () => (set(currentRun()?.start.workflow?.timezone ?? "system"), get()),
    set,
  });
}

/** It compresses through internals of Node's that Deno lacks. */
function withoutCompression(Client) {
  return class extends Client {
    connect(given) {
      return super.connect({ ...given, algorithms: { ...given.algorithms, compress: ["none"] } });
    }
  };
}

function refuseScripts() {
  throw new Error("this node cannot run a script; use a Code node");
}

/** @this {any} */
function pipeLater(destination, options) {
  queueMicrotask(() => this.resume());
  return Stream.prototype.pipe.call(this, destination, options);
}

function redated(claims) {
  const behind = secondsBehind();
  if (typeof claims?.iat !== "number") return claims;
  return { ...claims, iat: claims.iat + behind, ...(claims.exp && { exp: claims.exp + behind }) };
}

/** `change` is handed the module each time that it is required, and gives what is used in its place. */
export const adapt = (name, change) => void (ADAPTED[name] = change);

internals._load = (name, parent, isMain) => {
  if (ABSENT.test(name)) return {};
  if (name === "vm2") return NO_VM2;
  if (name.endsWith("/tiktoken.cjs")) return LOCAL_TOKENIZERS;
  // What a module draws or asks for while it loads would differ between the first run and later ones.
  const work = () => outsideAnyRun(() => loadModule(SHARED.test(name) ? load.resolve(name) : name, parent, isMain));
  const module = announced(`${parent?.filename} ${name}`, work);
  return Object.hasOwn(ADAPTED, name) ? ADAPTED[name](module, parent) : module;
};

/** The server hears of a first loading, and then does not take the seconds that it needs for a node's. */
function announced(what, work) {
  if (isLoading || seen.has(what)) return work();
  seen.add(what);
  isLoading = true;
  send({ type: "loading" });
  try {
    return work();
  } finally {
    isLoading = false;
    send({ type: "pong" });
  }
}

export const core = load("n8n-core");
export const library = load("n8n-workflow");

const { Container } = load("@n8n/di");
const ignore = () => {};
const logger = { debug: ignore, info: ignore, warn: ignore, error: ignore, scoped: () => logger };
Container.set(load("@n8n/backend-common").Logger, logger);
Container.set(core.ErrorReporter, logger);
Container.set(core.InstanceSettings, { instanceId: "onceward", n8nFolder: "/nonexistent" });
const files = new core.BinaryDataService({}, logger, logger);
const store = files.store.bind(files); // which puts the bytes into the item, where a stale id must not hide them
files.store = (place, bytes, file) => (delete file.id, store(place, bytes, file));
Container.set(core.BinaryDataService, Object.assign(files, reading));
