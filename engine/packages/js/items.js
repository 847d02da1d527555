// A node's outputs, in the one form that the server knows.

const pairing = (given) => typeof given === "number" ? { item: given } : { item: given.item, input: given.input };

export function outputsOf(given) {
  return (given ?? []).map((items) =>
    (items ?? []).filter(Boolean).map(({ json, binary, pairedItem }) => ({
      json: json ?? {},
      binary: binary && Object.keys(binary).length ? binary : undefined,
      pairedItem: Array.isArray(pairedItem)
        ? pairedItem.map(pairing)
        : pairedItem == null
        ? undefined
        : pairing(pairedItem),
    }))
  );
}
