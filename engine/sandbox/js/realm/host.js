// The realm's side of its border.

import { parseKeepingDigits as parse } from "./integers.js";

const { stringify } = JSON;
let host;

/** An error that fails the node. An expression that throws any other is merely undefined. */
export class ExpressionError extends Error {}

export function connect(handle, functions) {
  host = functions;
  Object.defineProperty(globalThis, "dispatch", { value: () => handle(parse(cross(host.request))) });
}

/** Uses one of ../services.js. */
export function call(service, ...parameters) {
  const { value, error } = parse(cross(host.call, service, stringify(parameters)));
  if (error !== undefined) throw new ExpressionError(error);
  return value;
}

/** Asks the server about one of the topics in engine/expressions/variables.py. */
export function ask(topic, ...parameters) {
  return call("ask", topic, ...parameters);
}

export function compile(code) {
  const result = cross(host.compile, code);
  if (typeof result === "string") throw new ExpressionError(result);
  return result;
}

/** An error thrown on the other side, such as a stack overflow, is an object of that side and must not get in. */
function cross(hostFunction, first, second) {
  try {
    return hostFunction(first, second);
  } catch {
    throw new ExpressionError("the sandbox could not serve the expression");
  }
}
