// What a trigger does outside any execution. Each task gives back the static data, as the node has left it.

import { Buffer } from "node:buffer";
import { outputsOf } from "../items.js";
import { core } from "../modules.js";
import { additionalDataOf, workflowOf } from "../workflow.js";

function triggerOf(run) {
  const workflow = workflowOf(run);
  const node = workflow.getNode(run.start.node);
  const type = workflow.nodeTypes.getByNameAndVersion(node.type, node.typeVersion);
  const { staticData } = run.start.workflow;
  return { type, staticData, given: [workflow, node, additionalDataOf(run)] };
}

export async function poll(run) {
  const { type, staticData, given } = triggerOf(run);
  const context = new core.PollContext(...given, "trigger", "activate");
  context.getPollBudgetMs = () => run.start.budget;
  // Several nodes only log that their request failed, which would look like a poll that found nothing.
  const failures = [];
  const error = (message, about) => failures.push(about?.error ?? message);
  const watched = Object.create(context, { logger: { value: { ...context.logger, error } } });
  const [items = []] = outputsOf(await type.poll.call(watched));
  if (failures.length && !items.length) throw failures[0];
  return { items, staticData };
}

/** Calls one of `checkExists`, `create` and `delete`. A webhook that has no such methods is registered by hand. */
export async function hook(run) {
  const { type, staticData, given } = triggerOf(run);
  const { name, method } = run.start;
  const context = new core.HookContext(...given, "internal", "activate", webhookData(type, name));
  return { outcome: await (type.webhookMethods?.[name]?.[method] ?? (() => true)).call(context), staticData };
}

export async function delivery(run) {
  const { type, given: [workflow, node, additionalData] } = triggerOf(run);
  const response = new Response();
  Object.assign(additionalData, { httpRequest: requestOf(run.start.request), httpResponse: response });
  const webhook = webhookData(type, run.start.name);
  const context = new core.WebhookContext(workflow, node, additionalData, "webhook", webhook, [], null);
  const { workflowData, webhookResponse, noWebhookResponse } = await type.webhook.call(context);
  const { statusCode: status, headers, body } = response;
  const isOwn = noWebhookResponse || response.headersSent || webhookResponse !== undefined;
  const answer = isOwn ? { status, headers, body: response.headersSent ? body : webhookResponse } : undefined;
  return { outputs: outputsOf(workflowData), answer };
}

const webhookData = (type, name) => ({
  webhookDescription: type.description.webhooks.find((each) => each.name === name),
});

/** As much of Express's request as nodes use. */
function requestOf({ base64, ...request }) {
  const rawBody = Buffer.from(base64, "base64");
  const header = (name) => request.headers[name.toLowerCase()];
  const contentType = header("content-type")?.split(";")[0].trim();
  const on = (event, listener) => {
    if (event === "data" || event === "end") setTimeout(listener, 0, rawBody);
  };
  return { ...request, originalUrl: request.url, params: {}, rawBody, contentType, header, get: header, on };
}

/** And of its response. */
class Response {
  statusCode = 200;
  headers = {};
  headersSent = false;
  body;

  status = (statusCode) => Object.assign(this, { statusCode });
  sendStatus = (statusCode) => this.status(statusCode).end();
  writeHead = (statusCode, headers = {}) => this.status(statusCode).set(headers);
  type = (type) => this.set("content-type", { json: "application/json", text: "text/plain" }[type] ?? type);
  json = (value) => this.type("json").send(JSON.stringify(value));
  end = (body) => this.headersSent ? this : this.send(body);
  send = (body) => Object.assign(this, { body: Buffer.isBuffer(body) ? body.toString() : body, headersSent: true });

  set = (name, value) => {
    for (const [each, text] of typeof name === "string" ? [[name, value]] : Object.entries(name)) {
      this.headers[each.toLowerCase()] = String(text);
    }
    return this;
  };
  header = this.set;
  setHeader = this.set;
}
