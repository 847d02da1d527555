// `helpers.httpRequest`, and the older `helpers.request`. engine/nodes/transform/code/calls.py makes the calls.

import { Buffer, fromBase64 } from "./buffer.js";
import { current } from "./run.js";

const FORM_TYPE = "application/x-www-form-urlencoded";

export async function httpRequest(options) {
  const answer = await send(options);
  const body = bodyOf(answer, options.encoding);
  return options.returnFullResponse ? fullResponse(answer, body) : body;
}

export async function request(first, second) {
  const options = typeof first === "string" ? { ...second, url: first } : first;
  if (options.formData) throw new Error('the option "formData" is not supported: use an HTTP Request node');
  const answer = await send({
    ...options,
    url: options.url ?? options.uri,
    body: options.form ?? options.body ?? (typeof options.json === "object" ? options.json : undefined),
    headers: { ...options.form && { "content-type": FORM_TYPE }, ...options.headers },
    auth: options.auth && { username: options.auth.user, password: options.auth.pass, ...options.auth },
    disableFollowRedirect: options.followRedirect === false,
    skipSslCertificateValidation: options.rejectUnauthorized === false,
    ignoreHttpStatusErrors: options.simple === false,
  });
  const body = bodyOf(answer, options.encoding === null ? "arraybuffer" : options.json ? "json" : "text");
  return options.resolveWithFullResponse ? fullResponse(answer, body) : body;
}

async function send(options) {
  if (typeof options?.url !== "string") throw new TypeError("a request takes an object with a url");
  if (options.proxy) throw new Error('the option "proxy" is not supported');
  // Made before the first await, so that it has the caller's line.
  const failure = new Error();
  const answer = await current.call(JSON.parse(JSON.stringify(requestOf(options))));
  if (answer.error !== undefined) throw Object.assign(failure, { message: answer.error, code: answer.code });
  const { status } = answer;
  const { ignoreHttpStatusErrors: ignored } = options;
  if ((status >= 200 && status < 300) || (ignored && !ignored.except?.includes(status))) return answer;
  const body = bodyOf(answer);
  throw Object.assign(failure, {
    message: `Request failed with status code ${status}`,
    code: status >= 400 && status < 500 ? "ERR_BAD_REQUEST" : "ERR_BAD_RESPONSE",
    status,
    response: { ...fullResponse(answer, body), status, data: body },
  });
}

function requestOf({ url, baseURL, method, qs, arrayFormat, body, auth, timeout, json, ...options }) {
  const given = Object.entries(options.headers ?? {}).filter(([, value]) => value !== undefined && value !== null);
  const headers = Object.fromEntries(given.map(([name, value]) => [name.toLowerCase(), String(value)]));
  headers.accept ??= json ? "application/json" : "application/json, text/plain, */*";
  if (auth) headers.authorization = `Basic ${Buffer.from(`${auth.username}:${auth.password}`).toString("base64")}`;
  return {
    method: String(method ?? "GET").toUpperCase(),
    url: baseURL && !/^https?:/i.test(url) ? `${baseURL.replace(/\/+$/, "")}/${url.replace(/^\/+/, "")}` : url,
    query: { ...qs },
    arrayFormat,
    headers,
    ...contentOf(body, headers),
    milliseconds: timeout > 0 ? Number(timeout) : undefined,
    followsRedirects: !options.disableFollowRedirect,
    verifiesTls: !options.skipSslCertificateValidation,
  };
}

/** Also gives `headers` a content type that suits the body. */
function contentOf(body, headers) {
  if (!body || (typeof body === "object" && !ArrayBuffer.isView(body) && JSON.stringify(body) === "{}")) return {};
  if (body instanceof Uint8Array) {
    headers["content-type"] ??= "application/octet-stream";
    return { base64: body.toBase64() };
  }
  headers["content-type"] ??= typeof body === "string" ? FORM_TYPE : "application/json";
  if (typeof body === "string") return { body };
  return headers["content-type"].startsWith(FORM_TYPE) ? { form: { ...body } } : { body: JSON.stringify(body) };
}

function bodyOf({ body, base64, decoded }, encoding) {
  if (encoding === "arraybuffer" || encoding === "stream") return base64 ? fromBase64(base64) : Buffer.from(body);
  const text = (decoded ?? body ?? fromBase64(base64).toString()).replace(/^\ufeff/, "");
  try {
    return encoding === "text" ? text : JSON.parse(text);
  } catch {
    return text;
  }
}

function fullResponse({ headers, status, reason }, body) {
  return { body, headers, statusCode: status, statusMessage: reason };
}
