// A node's outputs, in the one form that the server knows.

import { withoutId } from "./files.js";

const pairing = (given) => typeof given === "number" ? { item: given } : { item: given.item, input: given.input };

function filesOf(binary) {
  const files = Object.entries(binary).filter(([, file]) => file).map(([name, file]) => [name, withoutId(file)]);
  return files.length ? Object.fromEntries(files) : undefined;
}

export function outputsOf(given) {
  return (given ?? []).map((items) =>
    (items ?? []).filter(Boolean).map(({ json, binary, pairedItem }) => ({
      json: json ?? {},
      binary: filesOf(binary ?? {}),
      pairedItem: Array.isArray(pairedItem)
        ? pairedItem.map(pairing)
        : pairedItem == null
        ? undefined
        : pairing(pairedItem),
    }))
  );
}
