// A session with an MCP server does not outlive its process, so its requests cannot be replayed. What it gave is
// recorded instead: the list of tools, and each call's result. It is opened only once the log lacks an answer.

import { adapt } from "./modules.js";
import { currentRun, currentTool } from "./run.js";
import { callOf, TOOL_USER } from "./tools.js";

const CLIENT_NODE = /\.mcpClient(Tool)?$/;
const CONNECT_MILLISECONDS = 60_000;

const adapted = new WeakSet();
const ownedTypes = new WeakMap();
/** @type {WeakMap<object, {node: string, item: number, open: () => Promise<void>, opened?: Promise<void>}>} */
const sessions = new WeakMap();

export const isMcpClient = (typeName) => CLIENT_NODE.test(typeName);

/** The type of such a node, whose sessions know which node and which item they serve. */
export function withOwnSessions(type) {
  const within = (context, item, work) => {
    const run = /** @type {any} */ (currentRun());
    const isRoot = context.node.name === run.start.node; // its expressions are those of each of its own items
    return run.asTool({ mcpNode: context.node.name, ...(!isRoot && { item: currentTool()?.item ?? item }) }, work);
  };
  const methods = {
    /** @this {any} */
    execute(...rest) {
      return within(this, callOf(this).item, () => type.execute.call(this, ...rest));
    },
    /** @this {any} */
    supplyData(item) {
      return within(this, item, () => type.supplyData.call(this, item));
    },
  };
  const own = Object.entries(methods).filter(([name]) => type[name]);
  if (!ownedTypes.has(type)) ownedTypes.set(type, Object.assign(Object.create(type), Object.fromEntries(own)));
  return ownedTypes.get(type);
}

adapt("@modelcontextprotocol/sdk/client/index.js", (module) => {
  if (adapted.has(module)) return module;
  adapted.add(module);
  const { prototype } = module.Client;
  const { connect, close, listTools, callTool } = prototype;

  prototype.connect = function (transport, ...rest) {
    const { mcpNode: node, item = 0 } = /** @type {any} */ (currentTool() ?? {});
    if (!node) return connect.call(this, transport, ...rest);
    sessions.set(this, { node, item, open: () => open(this, transport, () => connect.call(this, transport, ...rest)) });
    return Promise.resolve();
  };
  prototype.close = function () {
    const session = sessions.get(this);
    return session && !session.opened ? Promise.resolve(this.onclose?.()) : close.call(this);
  };
  prototype.listTools = function (...given) {
    const [session, send] = [sessions.get(this), () => listTools.apply(this, given)];
    return session ? list(session, given[0]?.cursor ?? null, send) : send();
  };
  prototype.callTool = function (...given) {
    const [session, send] = [sessions.get(this), () => callTool.apply(this, given)];
    return session ? call(session, { tool: given[0].name, arguments: given[0].arguments }, send) : send();
  };
  return module;
});

async function open(client, transport, connect) {
  // The library would open another stream, which is another session, and leave the calls waiting on the first.
  transport.onerror = (error) => error?.constructor?.name === "SseError" && queueMicrotask(() => transport.close());
  const { promise: tooLate, reject } = Promise.withResolvers();
  const timer = setTimeout(reject, CONNECT_MILLISECONDS, new Error("it does not answer"));
  try {
    await Promise.race([connect(), tooLate]);
  } catch (error) {
    client.close();
    throw new Error(`cannot connect to the MCP server: ${messageOf(error)}`);
  } finally {
    clearTimeout(timer);
  }
}

const messageOf = (error) => String(error?.message ?? error);

function live(session, send) {
  return /** @type {any} */ (currentRun()).inSession(async () => (await (session.opened ??= session.open()), send()));
}

/** A model that was told of other tools after a crash would be asked, and paid, again. */
async function list(session, cursor, send) {
  const run = /** @type {any} */ (currentRun());
  if (run.now === undefined) return live(session, send); // nothing of this run is recorded
  const which = { node: session.node, item: session.item, cursor };
  return await run.ask("mcpList", which) ?? run.ask("mcpList", { ...which, list: await live(session, send) });
}

async function call(session, given, send) {
  const run = /** @type {any} */ (currentRun());
  const asked = { node: session.node, arguments: given, item: currentTool()?.item ?? session.item };
  const { key, outcome: recorded } = await run.ask("mcpCall", asked);
  const { result, error } = recorded ?? await run.holding(async () => {
    const ended = await live(session, send).then(
      (result) => ({ result }),
      (e) => ({ error: { message: messageOf(e) } }),
    );
    return run.ask("mcpResult", { ...asked, key, outcome: ended });
  });
  // A failure that a model has heard of stays, since the rest of the turn depends on it.
  if ((error || result.isError) && [session.node, TOOL_USER].includes(run.start.node)) run.failedSteps.push(key);
  if (error) throw new Error(error.message);
  return result;
}
