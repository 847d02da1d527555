// Items hold their files' bytes. Some nodes take another path for a file that has no id, such as one for small uploads,
// so each gets an id while it is here.

import { Buffer } from "node:buffer";
import { Readable } from "node:stream";
import { currentRun } from "./run.js";

const CHUNK_BYTES = 64 * 1024;
const filesOf = new WeakMap();

export function giveIds(run, inputs) {
  const files = inputs.flat().flatMap((item) => Object.values(item.binary ?? {}));
  files.forEach((file, number) => file.id = `input:${number}`);
  filesOf.set(run, files.map((file) => ({ ...file })));
}

export const withoutId = ({ id: _, ...file }) => file;

const find = (id) => filesOf.get(/** @type {object} */ (currentRun()))[Number(id.split(":")[1])];
const bytesOf = (file) => Buffer.from(file.data, "base64");

/** These replace the methods of n8n's store of files that take an id. */
export const reading = {
  getAsBuffer: (file) => Promise.resolve(bytesOf(file.id ? find(file.id) : file)),
  getMetadata(id) {
    const { fileName, mimeType, data } = find(id);
    return Promise.resolve({ fileName, mimeType, fileSize: Buffer.byteLength(data, "base64") });
  },
  getAsStream(id, size = CHUNK_BYTES) {
    const bytes = bytesOf(find(id));
    const chunks = Array.from(
      { length: Math.ceil(bytes.length / size) },
      (_, at) => bytes.subarray(at * size, (at + 1) * size),
    );
    return Promise.resolve(Readable.from(chunks));
  },
};
