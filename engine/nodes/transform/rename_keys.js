// Renames the keys that match each pattern in turn. A depth of 0 is the outermost keys, and -1 is all of them.
(fields, replacements) =>
  replacements.reduce((current, [search, replacement, ignoresCase, maxDepth]) => {
    const pattern = new RegExp(search, ignoresCase ? "i" : "");
    const renamed = (value, depth) => {
      if (value === null || typeof value !== "object") return value;
      const inner = (child) => (depth === 0 ? child : renamed(child, depth - 1));
      if (Array.isArray(value)) return value.map(inner);
      const kept = [];
      const moved = [];
      for (const [key, child] of Object.entries(value)) {
        const name = key.replace(pattern, replacement);
        (name === key ? kept : moved).push([name, inner(child)]);
      }
      return Object.fromEntries([...kept, ...moved]);
    };
    return renamed(current, Number(maxDepth ?? -1));
  }, fields);
