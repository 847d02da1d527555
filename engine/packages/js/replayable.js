// A run that starts again must send the same bytes, so it gets the same times and the same random values.
// Its clock stands still, and moves on to the recorded time of each answer.

import { Buffer } from "node:buffer";
import crypto from "node:crypto";
import { currentRun, isUnrecorded } from "./run.js";

const realNow = Date.now;
const streams = new WeakMap();

function replayableRun() {
  const run = currentRun();
  return run?.now === undefined || isUnrecorded() ? undefined : run;
}

/** How far the run's clock is behind the real one. */
export const secondsBehind = () => Math.floor((realNow() - Date.now()) / 1000);

/** For what makes a signature. That goes in a header, which is no part of a request's key. */
export const inRealTime = (sign) =>
  /** @this {any} */
  function (...given) {
    const work = () => sign.apply(this, given);
    return currentRun()?.unrecorded(work) ?? work();
  };

Date.now = () => replayableRun()?.now ?? realNow();
Date.prototype.constructor = /** @type {any} */ (globalThis).Date = new Proxy(Date, {
  construct: (RealDate, values, subclass) =>
    Reflect.construct(RealDate, values.length ? values : [Date.now()], subclass),
});

/** Each source has a stream of its own, so that a library which draws from one does not shift the others. */
function draw(run, source, size) {
  if (!streams.has(run)) streams.set(run, {});
  const key = () => crypto.createHmac("sha256", run.start.seed).update(`${run.start.salt}/${source}`).digest();
  const stream = streams.get(run)[source] ??= crypto.createCipheriv("aes-256-ctr", key(), Buffer.alloc(16));
  return stream.update(Buffer.alloc(size));
}

function seed(owner, name, replacement) {
  const real = owner[name].bind(owner);
  owner[name] = (...values) => {
    const run = replayableRun();
    return run ? replacement((size) => draw(run, name, size), ...values) : real(...values);
  };
}

function uuid(bytes) {
  const drawn = bytes(16);
  drawn[6] = drawn[6] & 0x0f | 0x40;
  drawn[8] = drawn[8] & 0x3f | 0x80;
  return drawn.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

seed(Math, "random", (bytes) => bytes(6).readUIntBE(0, 6) / 2 ** 48);
seed(crypto, "randomUUID", uuid);
seed(globalThis.crypto, "randomUUID", uuid);
// A Buffer is some library's pool, from which later runs would draw the same values.
const fillByChance = globalThis.crypto.getRandomValues.bind(globalThis.crypto);
seed(globalThis.crypto, "getRandomValues", (bytes, array) => {
  if (Buffer.isBuffer(array)) return fillByChance(array);
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(bytes(array.byteLength));
  return array;
});
seed(crypto, "randomBytes", (bytes, size, done) => done ? void setTimeout(done, 0, null, bytes(size)) : bytes(size));
