// Parses users' code, and words its syntax errors in terms of their own text rather than of what is wrapped around it.

import vm from "node:vm";
// @ts-types="./untyped.d.ts"
import { parse } from "./libraries/acorn.js";

const SHOWN_CHARACTERS = 200;
const END_OF_INPUT = "Unexpected end of input";
const BRACES_IN_CODE = '; "}}" ends an expression wherever it stands, so write "} }" inside one';
const BRACES_IN_TEXT = '; "}}" ends an expression even inside quotes, so write "\\}}" there';

/** Gives the tree, and the source to which its positions refer. A leading `{` opens an object, not a block. */
export function parseExpression(code) {
  const isObject = /^\s*\{/.test(code);
  const source = isObject ? `(${code}\n)` : code;
  let first;
  try {
    [first] = parse(source, { ecmaVersion: "latest", preserveParens: true }).body;
  } catch ({ message, pos }) {
    throw new SyntaxError(expressionCause(code, withoutPosition(message), pos - Number(isObject)));
  }
  if (first?.type !== "ExpressionStatement") throw new SyntaxError("this is not an expression");
  return { source, tree: first.expression };
}

export function invalidExpression(code, error) {
  // Code that ends in a brace was never closed, since that brace would have been the first of the two.
  if (code.endsWith("}")) return `invalid expression {{${code.slice(0, SHOWN_CHARACTERS)}: it must end with "}}"`;
  return `invalid expression {{${code.slice(0, SHOWN_CHARACTERS)}}}: ${error.message}`;
}

export function parseScript(body) {
  return parse(body, { ecmaVersion: "latest", allowReturnOutsideFunction: true, allowAwaitOutsideFunction: true });
}

/** `{message, line}`, or undefined if the body parses. `head` is one line, such as `function (a, b)`. */
export function scriptError(head, body) {
  try {
    new vm.Script(`(${head} {${body}\n})`);
  } catch ({ message }) {
    // V8 words the error as Node.js would, but does not say where it is, and may blame the wrapper's last line.
    const position = errorPosition(body);
    if (position === undefined) return { message: `invalid JavaScript: ${message}` };
    const text = body.trimEnd();
    const cause = position >= text.length ? END_OF_INPUT : body[position] === "}" ? "Unexpected token '}'" : message;
    const before = text.slice(0, position).split("\n");
    const line = before.at(-1).slice(-SHOWN_CHARACTERS / 2) + ahead(text, position, SHOWN_CHARACTERS / 2);
    return { message: `invalid JavaScript \`${line.trim()}\`: ${cause}`, line: before.length };
  }
}

function errorPosition(body) {
  try {
    parseScript(body);
  } catch ({ pos }) {
    return pos;
  }
}

function expressionCause(code, message, position) {
  if (/^Unterminated (string|template)/.test(message)) return message + BRACES_IN_TEXT;
  if (position < code.trimEnd().length) return `${message} at \`${ahead(code, position, 30).trim()}\``;
  return END_OF_INPUT + (code.split("{").length > code.split("}").length ? BRACES_IN_CODE : "");
}

function withoutPosition(message) {
  return message.replace(/ \(\d+:\d+\)$/, "");
}

/** The text from a position on, within its line. */
function ahead(text, position, length) {
  return text.slice(position, position + length).split("\n")[0];
}
