// Reads an expression or a script without running it: whether it parses, and which nodes and variables it names.

import vm from "node:vm";
import { invalidExpression, parseExpression, parseScript, scriptError } from "./syntax.js";
import { translate } from "./translate.js";

const TAKING_A_NODE = ["$", "$items", "$getPairedItem"];

/** Gives the fields of `Inspection` in engine/expressions/inspection.py. */
export function inspect([kind, code]) {
  return kind === "script" ? inspectScript(code) : inspectExpression(code);
}

function inspectExpression(code) {
  try {
    new vm.Script(translate(code));
    return namesIn(parseExpression(code).tree);
  } catch (error) {
    return { error: invalidExpression(code, error) };
  }
}

function inspectScript(code) {
  const error = scriptError("async function ()", code);
  if (error) return { error: error.line ? `${error.message} [line ${error.line}]` : error.message };
  try {
    return namesIn(parseScript(code));
  } catch {
    return {}; // V8 has accepted it, and knows syntax that the parser does not
  }
}

/** Only names that are spelt out. Code may declare a `$` of its own, which then names no node. */
function namesIn(tree) {
  const parts = partsOf(tree);
  const declared = new Set(parts.flatMap((part) => [part.id, ...part.params ?? []]).map((id) => id?.name));
  const variableOf = (part) => {
    const name = part?.object?.callee?.name === "$item" ? part.property.name : part?.name;
    return declared.has(name) ? undefined : name;
  };
  const keysOf = (variable) =>
    parts.flatMap((part) => {
      if (part.type === "MemberExpression" && variableOf(part.object) === variable) return keyOf(part, part.property);
      const isTakenApart = part.id?.type === "ObjectPattern" && variableOf(part.init) === variable;
      return isTakenApart ? part.id.properties.map((each) => keyOf(each, each.key)) : [];
    });
  const calls = parts.filter((part) => TAKING_A_NODE.includes(variableOf(part.callee)));
  return {
    nodes: distinct([...calls.map((call) => textOf(call.arguments[0])), ...keysOf("$node")]),
    environment: distinct(keysOf("$env")),
  };
}

function partsOf(tree) {
  const parts = [tree];
  for (const part of parts) {
    for (const child of Object.values(part).flat()) if (typeof child?.type === "string") parts.push(child);
  }
  return parts;
}

function keyOf({ computed }, key) {
  return (computed ? undefined : key?.name) ?? textOf(key);
}

function textOf(part) {
  if (part?.type === "TemplateLiteral" && !part.expressions.length) return part.quasis[0].value.cooked;
  return typeof part?.value === "string" ? part.value : undefined;
}

function distinct(names) {
  return [...new Set(names)].filter((name) => name !== undefined);
}
