// An agent's tools. The server runs those that are nodes, scripts or workflows, and each has a stand-in here.
// The others are the package's own. Every call of either kind is a step in the log.

import { core, load } from "./modules.js";
import { currentRun, currentTool } from "./run.js";

export const STAND_IN = "onceward.tool";
export const TOOL_USER = "onceward.toolUser"; // whose use of a tool is a step already

const TOOL = "ai_tool";
const recordedTypes = new WeakMap();

function standInFor(context, item) {
  const run = /** @type {any} */ (currentRun());
  const node = context.getNode().name;
  const { name, schema } = run.start.tools[node];
  const about = { name, description: String(context.getNodeParameter("description", item)) };
  const use = (given) => run.ask("tool", { node, arguments: given, item: currentTool()?.item ?? item });
  const { DynamicStructuredTool, DynamicTool } = load("@langchain/core/tools");
  return (shape) =>
    schema
      ? new DynamicStructuredTool({ ...about, schema: zodOf(schema), func: async (given) => shape(await use(given)) })
      : new DynamicTool({ ...about, func: async (input) => shape(await use({ input })) });
}

const zodOf = (schema) => load("@n8n/json-schema-to-zod").jsonSchemaToZod(schema);

function asText({ result, error }) {
  return error ? `The tool failed: ${error.message}` : typeof result === "string" ? result : JSON.stringify(result);
}

function asItems({ result, error }) {
  if (error) throw new Error(error.message);
  return [result].flat().map((each) => ({ json: typeof each === "object" && each ? each : { response: each } }));
}

/** Agents up to version 2 call a tool themselves. Later ones have n8n-core's engine execute its node. */
export const standIn = {
  description: {
    name: STAND_IN,
    displayName: "Tool",
    defaults: {},
    group: [],
    inputs: [],
    outputs: [TOOL],
    properties: [{ name: "description", displayName: "", type: "string", default: "" }],
  },
  /** @this {any} */
  supplyData(item) {
    return { response: standInFor(this, item)(asText) };
  },
  /** @this {any} */
  async execute() {
    const { given, item } = callOf(this);
    return [await standInFor(this, item)(asItems).invoke(given)];
  },
};

/** The engine mixes the arguments with the agent's item, but the agent's entry on its stack still has them apart. */
export function callOf(context) {
  const waiting = context.runExecutionData.executionData.nodeExecutionStack;
  const requested = waiting.flatMap((entry) => entry.metadata?.subNodeExecutionData?.actions ?? []);
  const found = requested.find((each) => each.nodeName === context.node.name && each.runIndex === context.runIndex);
  if (!found || !(context instanceof core.ExecuteContext)) return { given: context.getInputData()[0]?.json, item: 0 };
  return { given: found.action.input, item: found.action.metadata?.itemIndex ?? 0 };
}

/** Its requests are in the log by themselves, so a replay runs it again. */
async function step(node, given, item, work, shown = (result) => result) {
  const run = /** @type {any} */ (currentRun());
  item = currentTool()?.item ?? item;
  const { key, outcome, values } = await run.ask("toolStart", { node, arguments: given, item });
  const end = (ended) => outcome ?? run.ask("toolEnd", { key, node, arguments: given, outcome: ended });
  let result;
  try {
    result = await run.asTool({ key, item, values }, work);
  } catch (error) {
    await end({ error: { message: String(error?.message ?? error) } });
    throw error;
  }
  await end({ result: shown(result) ?? null });
  return result;
}

const fieldsOf = (outputs) => Array.isArray(outputs) ? outputs.flat().map((item) => item?.json) : outputs;

/** For a tool that is older than the agents which execute their tools' nodes. @this {any} */
async function executeBySupplying(type) {
  const unlogged = Object.assign(Object.create(this), { addInputData: () => ({ index: 0 }), addOutputData() {} });
  const { response: tool } = await type.supplyData.call(unlogged, 0);
  return [[{ json: { response: await tool.invoke(callOf(this).given) } }]];
}

/** A package's own tool, whose node is executed. */
export function recorded(type) {
  if (!type?.execute && !type?.supplyData) return type;
  /** @this {any} */
  function execute(...rest) {
    const work = () => type.execute ? type.execute.call(this, ...rest) : executeBySupplying.call(this, type);
    if (this.node.name === currentRun()?.start.offered) return work();
    const { given, item } = callOf(this);
    return step(this.node.name, given, item, work, fieldsOf);
  }
  if (!recordedTypes.has(type)) recordedTypes.set(type, Object.assign(Object.create(type), { execute }));
  return recordedTypes.get(type);
}

function asSteps(tool, workflow, item) {
  const node = (tool?.func ?? tool?._call) && workflow.getNode(tool.metadata?.sourceNodeName);
  if (!node || node.type === STAND_IN) return tool;
  const work = (tool.func ?? tool._call).bind(tool);
  const use = workflow.nodeTypes.getByNameAndVersion(node.type, node.typeVersion).supplyData
    ? (given, ...rest) => step(node.name, given, item, () => work(given, ...rest))
    : (...given) => currentRun()?.asTool({ item: currentTool()?.item ?? item }, () => work(...given));
  if (tool.func) return Object.assign(tool, { func: use });
  // One of a class of its own may be a proxy that looks its method up again, so that method must stay as it is.
  return new Proxy(tool, { get: (_, name) => name === "_call" ? use : tool[name] });
}

// One that the agent calls itself learns here for which item that is.
for (const { prototype } of [core.ExecuteContext, core.SupplyDataContext]) {
  const supply = prototype.getInputConnectionData;
  prototype.getInputConnectionData = async function (kind, item) {
    const supplied = await supply.call(this, kind, item);
    if (kind !== TOOL || this.node.type === TOOL_USER) return supplied;
    const placed = (tool) => asSteps(tool, this.workflow, item);
    return Array.isArray(supplied) ? supplied.map(placed) : placed(supplied);
  };
}
