// The part of a workflow that a run was given, as the packages' code expects it.

import { Credentials } from "./credentials.js";
import { useServersValues } from "./expressions.js";
import { core, library } from "./modules.js";
import { nodeType } from "./types.js";

const ATTRIBUTIONS = ["appendAttribution", "includeLinkToWorkflow"];

export function workflowOf(run, typeOf = nodeType) {
  const { id, name, timezone, nodes, connections, staticData } = run.start.workflow;
  const nodeTypes = { getByNameAndVersion: typeOf, getKnownTypes: () => ({}) };
  for (const node of nodes) switchOffAttribution(node, typeOf(node.type, node.typeVersion)?.description);
  const settings = { timezone, executionOrder: "v1" };
  const workflow = new library.Workflow({ id, name, nodes, connections, nodeTypes, settings, active: true });
  useServersValues(run, workflow);
  workflow.getStaticData = (kind) => {
    if (!staticData) throw run.lack({ staticData: true });
    return staticData[kind];
  };
  return workflow;
}

/** The workflow then drops it again wherever the node's mode does not have it. */
function switchOffAttribution(node, description) {
  for (const { name, type, options } of description?.properties ?? []) {
    for (const option of type === "collection" ? options : []) {
      if (ATTRIBUTIONS.includes(option.name)) {
        node.parameters[name] = { ...node.parameters[name], [option.name]: false };
      }
    }
  }
}

/** What n8n's server hands to every context. */
export function additionalDataOf(run) {
  const { executionId, publicUrl } = run.start;
  return {
    credentialsHelper: new Credentials(run),
    hooks: new core.ExecutionLifecycleHooks("webhook", executionId, {}),
    executionId,
    instanceBaseUrl: `${publicUrl}/`,
    webhookBaseUrl: `${publicUrl}/webhook`,
    webhookWaitingBaseUrl: `${publicUrl}/webhook-waiting`,
    formWaitingBaseUrl: `${publicUrl}/form-waiting`,
    currentNodeExecutionIndex: 0,
    variables: {},
    logAiEvent() {},
  };
}
