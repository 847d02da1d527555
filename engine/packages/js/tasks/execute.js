// One run of one node, on n8n-core's own engine. Retries and the error output are the server's business.

import { giveIds } from "../files.js";
import { outputsOf } from "../items.js";
import { isMcpClient, withOwnSessions } from "../mcp.js";
import { core, library } from "../modules.js";
import { recorded, STAND_IN, standIn } from "../tools.js";
import { nodeType } from "../types.js";
import { additionalDataOf, workflowOf } from "../workflow.js";

export async function execute(run, ownTypes = {}) {
  const { node: name, inputs } = run.start;
  giveIds(run, inputs);
  const workflow = workflowOf(run, typesOf(run, { ...ownTypes, [STAND_IN]: standIn }));
  const node = workflow.getNode(name);
  const first = { node, data: { main: inputs }, source: { main: inputs.map(() => ({ previousNode: name })) } };
  const execution = library.createRunExecutionData({ executionData: { nodeExecutionStack: [first] } });
  const engine = new core.WorkflowExecute(withStreaming(run, additionalDataOf(run)), "webhook", execution);
  refuseBlanks(engine.checkReadyForExecution(workflow, { startNode: name })?.[name]);
  run.signal.addEventListener("abort", () => engine.abortController.abort());

  const { resultData, waitTill } = (await engine.processRunExecutionData(workflow)).data;
  const last = resultData.runData[name]?.at(-1);
  if (resultData.error ?? last?.error) throw resultData.error ?? last.error;
  const kinds = library.NodeHelpers.getNodeOutputs(
    workflow,
    node,
    workflow.nodeTypes.getByNameAndVersion(node.type, node.typeVersion).description,
  );
  const outputs = outputsOf(last?.data?.main);
  while (outputs.length < kinds.length) outputs.push([]);
  return { outputs, waitsUntil: waitTill && waitTill.getTime() / 1000, staticData: run.start.workflow.staticData };
}

function typesOf(run, ownTypes) {
  const { nodes, connections } = run.start.workflow;
  const tools = nodes.filter((node) => connections[node.name]?.ai_tool);
  const toolTypes = new Set(tools.map((node) => node.type).filter((type) => type !== nodes[0].type));
  return (name, version) => {
    if (Object.hasOwn(ownTypes, name)) return ownTypes[name];
    if (isMcpClient(name)) return withOwnSessions(nodeType(name, version));
    return toolTypes.has(name) ? recorded(nodeType(name, version)) : nodeType(name, version);
  };
}

function withStreaming(run, additionalData) {
  if (run.start.streams) additionalData.hooks.addHandler("sendChunk", (chunk) => void run.ask("stream", chunk));
  return { ...additionalData, streamingEnabled: run.start.streams };
}

function refuseBlanks(issues) {
  const messages = Object.values(issues?.parameters ?? {}).flat();
  if (messages.length) throw new Error(messages.join(" "));
}
