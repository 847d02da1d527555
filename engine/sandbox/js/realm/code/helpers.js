// `helpers`, which is also `this.helpers`.

import { readableSize } from "../history.js";
import { ask } from "../host.js";
import { Buffer } from "./buffer.js";
import { httpRequest, request } from "./http.js";
import { current } from "./run.js";

// Enough for the server to tell a file's type from.
const SIGNATURE_BYTES = 8192;

const promising = (work) => (...given) => Promise.try(work, ...given);
const listed = (value) => Array.isArray(value) ? value : [value];

function assertBinaryData(index, field = "data") {
  const file = current.script.shared.input.items[index]?.binary?.[field];
  if (!file) throw new Error(`the input item ${index} has no file named "${field}"`);
  return file;
}

function getBinaryDataBuffer(index, field) {
  return Buffer.from((typeof field === "object" ? field : assertBinaryData(index, field)).data, "base64");
}

function setBinaryDataBuffer(file, content) {
  const bytes = Buffer.from(content);
  return Object.assign(file, { data: bytes.toBase64(), fileSize: readableSize(bytes.length), bytes: bytes.length });
}

function prepareBinaryData(content, name, mimeType) {
  const signature = Buffer.from(content).subarray(0, SIGNATURE_BYTES).toBase64();
  const file = ask("newFile", signature, String(name ?? ""), String(mimeType ?? ""));
  if (!name) delete file.fileName;
  return setBinaryDataBuffer(file, content);
}

function returnJsonArray(values) {
  return listed(values).map((value) => value?.json ? value : { json: value });
}

function needsCredentials() {
  throw new Error("a script cannot use credentials: use an HTTP Request node");
}

export const helpers = Object.freeze({
  httpRequest,
  request,
  httpRequestWithAuthentication: promising(needsCredentials),
  requestWithAuthentication: promising(needsCredentials),
  assertBinaryData,
  getBinaryDataBuffer: promising(getBinaryDataBuffer),
  prepareBinaryData: promising(prepareBinaryData),
  setBinaryDataBuffer: promising(setBinaryDataBuffer),
  binaryToBuffer: promising((content) => Buffer.from(content)),
  binaryToString: promising((content, encoding) => Buffer.from(content).toString(encoding)),
  returnJsonArray,
  normalizeItems: returnJsonArray,
});
