// Turns an expression into the source of a function.
//
// Two things in n8n's expressions are not JavaScript. `$if` evaluates only the branch that it takes. And extension
// methods work on any value, even undefined, without being on any prototype; their calls go through `__extended`.

import { parseExpression } from "./syntax.js";

// n8n refuses these too. They are not what keeps workflows apart: realms are.
const REFUSED_PROPERTIES = ["constructor", "prototype", "__proto__"];

/** The function takes the object that holds the variables, and the one that finds extension methods. */
export function translate(code) {
  const { source, tree } = parseExpression(code);
  const body = new Printer(source).print(tree);
  return `(function (__variables, __extended) { let __link; with (__variables) { return (${body}\n); } })`;
}

class Printer {
  #source;

  constructor(source) {
    this.#source = source;
  }

  print(node) {
    switch (node.type) {
      case "ImportExpression":
        throw new SyntaxError("import is not available");
      case "ChainExpression": {
        const guards = [];
        const value = this.#link(node.expression, guards);
        return guards.length ? `(${guards.join(" || ")} ? void 0 : ${value})` : value;
      }
      case "CallExpression":
      case "MemberExpression":
        return this.#link(node, []);
      default:
        return this.#verbatim(node);
    }
  }

  /** One link of `a.b?.c()`. A call that wraps its receiver would cut the chain, so each `?.` becomes a guard. */
  #link(node, guards) {
    if (node.type === "MemberExpression") return this.#receiver(node, guards) + this.#key(node);
    if (node.type !== "CallExpression") return this.print(node);
    const { callee } = node;
    if (callee.name === "$if") return this.#conditional(node.arguments);
    const isMethod = callee.type === "MemberExpression" && callee.property.type === "Identifier" && !callee.computed;
    const target = isMethod && callee.object.type !== "Super"
      ? `__extended(${this.#receiver(callee, guards)}, "${callee.property.name}")${this.#key(callee)}`
      : this.#link(callee, guards);
    return `${target}${node.optional ? "?." : ""}(${node.arguments.map((each) => this.print(each)).join(", ")})`;
  }

  #receiver(member, guards) {
    const object = this.#link(member.object, guards);
    if (!member.optional) return object;
    guards.push(`(__link = ${object}) == null`);
    return "__link";
  }

  #key({ computed, property }) {
    const name = computed ? property.value : property.name;
    if (REFUSED_PROPERTIES.includes(name)) throw new SyntaxError(`an expression may not read "${name}"`);
    return computed ? `[${this.print(property)}]` : ` .${this.print(property)}`;
  }

  #conditional(operands) {
    if (operands.length < 2) throw new SyntaxError("$if takes a condition and one or two values");
    const [condition, then, otherwise = "false"] = operands.map((each) => this.print(each));
    return `((${condition}) ? (${then}) : (${otherwise}))`;
  }

  /** The node's own text, with its children printed in their places. */
  #verbatim(node) {
    const children = Object.values(node).flat().filter((child) => typeof child?.type === "string");
    let text = "";
    let position = node.start;
    for (const child of children.sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (child.start < position) continue; // the key of `{ a }` is also its value
      text += this.#source.slice(position, child.start) + this.print(child);
      position = child.end;
    }
    return text + this.#source.slice(position, node.end);
  }
}
