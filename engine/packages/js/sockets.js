// A process that may open sockets looks up no name. The server has done that, and Deno holds it to those addresses.

import dns from "node:dns";
import net from "node:net";
import { Run } from "./run.js";

/** @type {Record<string, string[]>} */
const ADDRESSES = JSON.parse(Deno.env.get("ONCEWARD_ADDRESSES") ?? "{}");

function lookup(name, ...rest) {
  const done = rest.pop();
  const addresses = net.isIP(name) ? [name] : ADDRESSES[name.toLowerCase()];
  const found = addresses?.map((address) => ({ address, family: net.isIP(address) }));
  queueMicrotask(() => {
    if (!found) done(Object.assign(new Error(`${name} is not the credential's host`), { code: "ENOTFOUND" }));
    else if (rest[0]?.all) done(null, found);
    else done(null, found[0].address, found[0].family);
  });
}

if (Object.keys(ADDRESSES).length) {
  // It has one run at a time, which would wait for ever for a driver that has thrown in a socket's callback.
  addEventListener("error", (event) => Run.all()[0]?.fail(event.error));
  /** @type {any} */ (dns).lookup = lookup;
  const connect = net.Socket.prototype.connect;
  net.Socket.prototype.connect = function (...given) {
    const [options, onConnect] = Array.isArray(given[0]) ? given[0] : /** @type {any} */ (net)._normalizeArgs(given);
    return connect.call(this, { ...options, lookup }, onConnect ?? undefined);
  };
}
