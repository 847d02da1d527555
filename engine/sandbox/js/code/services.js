// What a realm for scripts cannot do for itself. Each takes JSON text and gives JSON text.

import { Buffer } from "node:buffer";
import crypto from "node:crypto";
import { services as shared } from "../services.js";
import { scriptError } from "../syntax.js";

const CRYPTO = new Set(
  `createCipheriv createDecipheriv createHash createHmac createPrivateKey createPublicKey createSecretKey createSign
  createVerify generateKeyPairSync getCiphers getHashes hash hkdfSync pbkdf2Sync privateDecrypt privateEncrypt
  publicDecrypt publicEncrypt randomBytes randomInt randomUUID scryptSync sign timingSafeEqual verify`.split(/\s+/),
);
const METHODS = new Set(
  "digest export final getAuthTag setAAD setAuthTag setAutoPadding sign update verify".split(" "),
);

/** Gives `{returned}`, or `{thrown}` for the script to catch. Bytes cross as `{$bytes}` and keys as `{$key}`. */
const service = (work) => (argument) => {
  try {
    return JSON.stringify({ value: { returned: packed(work(...JSON.parse(argument, unpacked))) } });
  } catch ({ message, code }) {
    return JSON.stringify({ value: { thrown: { message, code } } });
  }
};

/** Nothing is kept between calls, so an object such as a cipher is made again and taken through all its steps. */
function useCrypto(name, parameters, steps) {
  if (!CRYPTO.has(name) || !steps.every(([method]) => METHODS.has(method))) throw new Error(`${name} is not available`);
  const made = crypto[name](...parameters);
  let result = made;
  for (const [method, ...given] of steps) result = made[method](...given);
  return result;
}

function packed(value) {
  if (value instanceof ArrayBuffer || value instanceof Uint8Array) return { $bytes: new Uint8Array(value).toBase64() };
  if (value instanceof crypto.KeyObject) {
    const type = value.type === "private" ? "pkcs8" : "spki";
    const $key = packed(value.type === "secret" ? value.export() : value.export({ type, format: "pem" }));
    return { $key, type: value.type, asymmetricKeyType: value.asymmetricKeyType };
  }
  return value?.privateKey ? { publicKey: packed(value.publicKey), privateKey: packed(value.privateKey) } : value;
}

function unpacked(_, value) {
  if (value?.$bytes !== undefined) return Buffer.from(value.$bytes, "base64");
  if (value?.$key === undefined) return value;
  const make = { secret: crypto.createSecretKey, private: crypto.createPrivateKey, public: crypto.createPublicKey };
  return make[value.type](value.$key);
}

export const services = {
  ...shared,
  crypto: service(useCrypto),
  decode: service((bytes, encoding, options) => new TextDecoder(encoding, options).decode(bytes)),
  scriptError: service(scriptError),
};
