// Only the expressions in a package's own descriptions are evaluated here. The server has evaluated the user's.

import { library } from "./modules.js";
import { currentTool } from "./run.js";

const found = new WeakMap();

function expressionsIn(description) {
  if (!found.has(description)) found.set(description, new Set(texts(description).filter(isExpression)));
  return found.get(description);
}

const isExpression = (value) => typeof value === "string" && value.startsWith("=");

/** A default becomes one of the user's parameters, and may read other nodes. */
function texts(value) {
  if (typeof value !== "object" || !value) return [value];
  return Object.entries(value).flatMap(([name, each]) => name === "default" ? [] : texts(each));
}

/** `run.start.values` has each expression's outcomes, by item: a message, or a list with its value if it has one. */
export function useServersValues(run, workflow) {
  const { values } = run.start;
  const evaluate = workflow.expression.resolveSimpleParameterValue.bind(workflow.expression);
  workflow.expression.resolveSimpleParameterValue = (text, ...scope) => {
    if (!isExpression(text)) return text;
    const [, , , ownItem, nodeName] = scope;
    const item = currentTool()?.item ?? ownItem;
    const outcomes = currentTool()?.values?.[text] ?? values[text];
    if (outcomes) {
      const outcome = outcomes[item] ?? outcomes[0];
      if (typeof outcome === "string") throw new library.ExpressionError(outcome, { itemIndex: item });
      return structuredClone(outcome[0]);
    }
    const { type, typeVersion } = workflow.getNode(nodeName);
    if (expressionsIn(workflow.nodeTypes.getByNameAndVersion(type, typeVersion).description).has(text)) {
      return evaluate(text, ...scope);
    }
    if (!text.includes("{{")) return text.slice(1);
    throw run.lack({ expression: text });
  };
}

/** For a template in the description of a credential. */
export function fillTemplate(template, $credentials) {
  return new library.Expression("UTC").resolveSimpleParameterValue(template, { $credentials });
}
