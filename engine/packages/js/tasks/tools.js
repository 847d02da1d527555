// Describes the tools of one node, or makes `run.start.call` to one of them, for the MCP Server Trigger.

import { load } from "../modules.js";
import { currentRun } from "../run.js";
import { TOOL_USER } from "../tools.js";
import { execute } from "./execute.js";

/** A tool is supplied only to a node that runs, so this one stands where an agent would. */
const user = {
  description: {
    name: TOOL_USER,
    displayName: "Tool user",
    defaults: {},
    group: [],
    inputs: ["main", "ai_tool"],
    outputs: ["main"],
    properties: [],
  },
  /** @this {any} */
  async execute() {
    const supplied = [await this.getInputConnectionData("ai_tool", 0)].flat();
    const tools = supplied.flatMap((each) => each.getTools?.() ?? each);
    const { call, offered } = /** @type {any} */ (currentRun()).start;
    if (!call) return [tools.map((tool) => ({ json: described(tool) }))];
    const tool = tools.find(({ name }) => name === call.name);
    if (!tool) throw new Error(`the tool "${call.name}" is no longer offered`);
    const result = await tool.invoke(call.arguments);
    // Many tools give a failure as text, for a model to read, and note it only in their run.
    const failed = this.runExecutionData.resultData.runData[offered]?.find((each) => each?.error);
    if (failed) throw new Error(typeof result === "string" ? result : failed.error.message);
    return [[{ json: { result } }]];
  },
};

function described({ name, description, schema }) {
  const { $schema: _dialect, ...converted } = load("@langchain/core/utils/json_schema").toJsonSchema(schema);
  return { name, description: description ?? "", schema: { ...converted, type: "object" } };
}

export function tools(run) {
  const { workflow, node } = run.start;
  workflow.nodes.unshift({ name: TOOL_USER, type: TOOL_USER, typeVersion: 1, position: [0, 0], parameters: {} });
  workflow.connections[node] = { ai_tool: [[{ node: TOOL_USER, type: "ai_tool", index: 0 }]] };
  Object.assign(run.start, { node: TOOL_USER, offered: node });
  return execute(run, { [TOOL_USER]: user });
}
