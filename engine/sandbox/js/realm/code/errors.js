// Compiles users' code so that its errors say on which line they happened.

import { call, compile } from "../host.js";

const FRAME = /\bscript\.user:(\d+):\d+\)?$/;
const LINE = /^ {4}at line (\d+)$/m;

/** `head` is one line, such as `function (a, b)`. */
export function functionOf(head, body) {
  const problem = fromHost(call("scriptError", head, body));
  if (problem) throw Object.assign(new SyntaxError(problem.message), { stack: `    at line ${problem.line}` });
  return compile(`(${head} {${body}\n})\n//# sourceURL=script.user`);
}

/** Anything can be thrown, even something that throws when it is read. */
export function described(thrown) {
  try {
    const message = thrown instanceof Error ? thrown.message || thrown.name : thrown?.message ?? JSON.stringify(thrown);
    return { message: String(message), line: Number(LINE.exec(thrown?.stack)?.[1]) || undefined };
  } catch {
    return { message: "the script threw something that cannot be read" };
  }
}

/** What a service of ../../code/services.js returned, or what it threw. */
export function fromHost({ returned, thrown }) {
  if (thrown) throw Object.assign(new Error(), thrown);
  return returned;
}

/** A stack names the script's own lines, and nothing of the sandbox. */
export function prepareStackTrace(error, frames) {
  let stack = `${error.name}: ${error.message}`;
  for (let depth = 0; depth < frames.length; depth++) {
    const line = FRAME.exec(`${frames[depth]}`)?.[1];
    if (line) stack += `\n    at line ${line}`;
  }
  return stack;
}
