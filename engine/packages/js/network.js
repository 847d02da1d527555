// This process has no network. What libraries take for it hands each request to the server.

import { Buffer } from "node:buffer";
import http from "node:http";
import https from "node:https";
import { PassThrough, Writable } from "node:stream";
import { urlToHttpOptions } from "node:url";
import { currentRun, isInSession, isUnrecorded } from "./run.js";

// The server frames and decompresses the bodies.
const SERVERS_OWN = ["accept-encoding", "content-length", "transfer-encoding", "connection"];
const STATUSES_WITHOUT_BODY = [204, 205, 304];
const UNCHOSEN_SECONDS = 3600; // the time limit of a model's node that sets none
const USUAL_SECONDS = 300;
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

function contentOf(bytes) {
  try {
    return bytes.length ? { body: utf8.decode(bytes) } : {};
  } catch {
    return { base64: bytes.toString("base64") };
  }
}

const bytesOf = (content) => content.base64 ? Buffer.from(content.base64, "base64") : Buffer.from(content.body ?? "");

/** `options.onPart` is handed the head and the pieces of an answer that is a stream, if the server passes them on. */
async function exchange(request, bytes, options = {}) {
  const run = currentRun();
  if (!run) throw new Error("a package made a request that belongs to no node");
  for (const name of SERVERS_OWN) delete request.headers[name];
  const asked = {
    request: { ...request, ...contentOf(bytes) },
    unrecorded: isUnrecorded(),
    streams: Boolean(options.onPart),
    secrets: [...run.secrets],
  };
  const result = await run.ask(isInSession() ? "listen" : "fetch", asked, options);
  if (result.at) run.now = Math.max(run.now, Math.floor(result.at * 1000));
  run.noAnswer = result.error;
  if (result.error) throw Object.assign(new Error(result.error), { code: result.code });
  const body = bytesOf(result);
  const { "content-encoding": _encoding, "transfer-encoding": _framing, ...headers } = result.headers;
  if (request.method !== "HEAD") headers["content-length"] = String(body.length);
  return { status: result.status, reason: result.reason, headers, body };
}

/** A model's node keeps its time limit in the dispatcher that it hands to `fetch`. The server enforces it. */
export function withTimeLimit(dispatcher, milliseconds) {
  const seconds = milliseconds / 1000;
  if (!(seconds > 0) || seconds === UNCHOSEN_SECONDS) return dispatcher;
  return Object.assign(dispatcher, { limits: { silence_timeout: seconds, timeout: Math.max(seconds, USUAL_SECONDS) } });
}

export async function fetch(input, init = {}) {
  const { dispatcher, signal, ...options } = /** @type {any} */ (init);
  const request = new Request(input.url ?? input, input.url ? { ...partsOf(input), ...options } : options);
  const head = { method: request.method, url: request.url, headers: Object.fromEntries(request.headers) };
  const redirects = request.redirect === "follow" ? {} : { max_redirects: 0 };
  const bytes = Buffer.from(await request.arrayBuffer());

  // A stream ends only with its outcome, so nothing acts on a whole answer before the log has it.
  const streamed = Promise.withResolvers();
  /** @type {WritableStreamDefaultWriter | undefined} */
  let writer;
  const onPart = (part) => {
    if (writer) return void writer.write(bytesOf(part));
    const { readable, writable } = new TransformStream();
    writer = writable.getWriter();
    streamed.resolve({ ...part, body: readable });
  };
  const whole = exchange({ ...head, ...redirects, ...dispatcher?.limits }, bytes, { onPart, signal });
  whole.then(() => writer?.close(), (error) => writer?.abort(error));
  const answer = await Promise.race([streamed.promise, whole]);

  const headers = Object.entries(answer.headers).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const body = STATUSES_WITHOUT_BODY.includes(answer.status) ? null : answer.body;
  const response = new Response(body, { status: answer.status, statusText: answer.reason, headers });
  return Object.defineProperty(response, "url", { value: request.url });
}

/** A library may have a class for requests of its own. */
const partsOf = ({ method, headers, body, redirect }) => ({ method, headers: [...headers], body, redirect });

class ClientRequest extends Writable {
  #options;
  #headers = new Map();
  /** @type {Buffer[]} */
  #chunks = [];

  constructor(options, onResponse) {
    super({ autoDestroy: false });
    this.#options = options;
    this.method = (options.method ?? "GET").toUpperCase();
    this.path = options.path ?? "/";
    for (const [name, value] of Object.entries(options.headers ?? {})) this.setHeader(name, value);
    if (options.auth && !this.getHeader("authorization")) {
      this.setHeader("authorization", `Basic ${Buffer.from(options.auth).toString("base64")}`);
    }
    if (onResponse) this.once("response", onResponse);
  }

  setHeader = (name, value) => (this.#headers.set(name.toLowerCase(), [value].flat().join(", ")), this);
  getHeader = (name) => this.#headers.get(name.toLowerCase());
  getHeaders = () => Object.fromEntries(this.#headers);
  removeHeader = (name) => void this.#headers.delete(name.toLowerCase());
  abort = () => this.destroy();
  // There is no socket to tune, and the server's client has its own time limit.
  setTimeout = () => this;
  setNoDelay() {}
  setSocketKeepAlive() {}
  flushHeaders() {}

  _write(chunk, _encoding, done) {
    this.#chunks.push(chunk);
    done();
  }

  _final(done) {
    done();
    this.#send().then((response) => this.destroyed || this.emit("response", response), (error) => this.destroy(error));
  }

  async #send() {
    const { protocol, hostname, host, port, agent, rejectUnauthorized } = this.#options;
    const tls = { rejectUnauthorized, ...agent?.options };
    if (tls.cert || tls.pfx || agent?.proxy) {
      throw new Error("a client certificate or a node's own proxy is not supported");
    }
    const name = hostname ?? host ?? "localhost";
    const origin = new URL(`${protocol}//${/^[^[].*:.*:/.test(name) ? `[${name}]` : name}`);
    if (port) origin.port = port;
    const request = {
      method: this.method,
      url: origin.origin + this.path,
      headers: this.getHeaders(),
      max_redirects: 0,
    };
    const checks = tls.rejectUnauthorized === false ? { verify_tls: false } : {};
    const { status, reason, headers, body } = await exchange({ ...request, ...checks }, Buffer.concat(this.#chunks));
    const response = new http.IncomingMessage(/** @type {any} */ (new PassThrough()));
    Object.assign(response, { statusCode: status, statusMessage: reason, headers, req: this, complete: true });
    response.rawHeaders = Object.entries(headers).flatMap(([name, value]) => [name, String(value)]);
    if (body.length) response.push(body);
    response.push(null);
    return response;
  }
}

for (const [protocol, module] of Object.entries(/** @type {any} */ ({ "http:": http, "https:": https }))) {
  module.request = (...given) => {
    const onResponse = typeof given.at(-1) === "function" ? given.pop() : undefined;
    const parts = given.map((each) =>
      typeof each === "string" || each instanceof URL ? urlToHttpOptions(new URL(each)) : each
    );
    const options = Object.assign({}, ...parts);
    return new ClientRequest({ ...options, protocol: options.protocol ?? protocol }, onResponse);
  };
  module.get = (...given) => module.request(...given).end();
}
globalThis.fetch = fetch;
