// Loads all that an npm package declares, and gives its descriptions. The installer makes the index from them.

import { instantiate } from "../types.js";

export function describe(run) {
  const { directory } = run.start;
  const declared = JSON.parse(Deno.readTextFileSync(`${directory}/package.json`)).n8n;
  /** @type {Record<string, string>} */
  const broken = {};
  const described = (files, describeOne) =>
    (files ?? []).filter((file) => !file.includes(".ee.")).flatMap((file) => {
      try {
        return [{ file, ...describeOne(instantiate(`${directory}/${file}`)) }];
      } catch (error) {
        broken[file] = error.message;
        return [];
      }
    });
  return {
    nodes: described(declared.nodes, ofNode),
    credentials: described(declared.credentials, ofCredential),
    broken,
  };
}

function ofNode(type) {
  const byImplementation = Map.groupBy(Object.entries(type.nodeVersions ?? {}), ([, each]) => each);
  const versions = type.nodeVersions
    ? [...byImplementation].map(([each, entries]) => ofVersion(each, entries.map(([number]) => Number(number))))
    : [ofVersion(type, [type.description.version].flat())];
  return { name: type.description.name, icon: type.description.icon ?? versions.at(-1)?.description.icon, versions };
}

function ofVersion(type, numbers) {
  const methods = ["execute", "poll", "trigger", "webhook", "webhookMethods", "supplyData"].filter((name) =>
    type[name]
  );
  return { numbers, methods, description: type.description };
}

function ofCredential({ name, displayName, extends: parents, properties, authenticate }) {
  return { name, title: displayName, parents: parents ?? [], properties, signs: Boolean(authenticate) };
}
