// The types of node and of credential that are installed. Each is loaded when it is first needed.

import { withStoredData } from "./memory.js";
import { library, load, TREES } from "./modules.js";

// n8n's server declares these for polls, and for the nodes that only describe their requests. They rely on that.
const POLL_TIMES = { name: "pollTimes", displayName: "", type: "json", default: { item: [{ mode: "everyMinute" }] } };
const REQUEST_OPTIONS = { name: "requestOptions", displayName: "", type: "json", default: {} };

let index;
const instances = new Map();
const versions = new WeakMap();

function entry(kind, name) {
  index ??= TREES.map((tree) => [tree, JSON.parse(Deno.readTextFileSync(`${tree}/index/types.json`))]);
  const [tree, found] = index.find(([, each]) => Object.hasOwn(each[kind], name)) ?? [];
  return found && { ...found[kind][name], file: `${tree}/${found[kind][name].file}` };
}

/** A file's class has the name of the file. */
export function instantiate(file) {
  if (!instances.has(file)) instances.set(file, new (load(file)[file.split("/").at(-1).split(".")[0]])());
  return instances.get(file);
}

export function nodeType(name, version) {
  const found = entry("nodes", name);
  if (!found) return undefined;
  const type = library.NodeHelpers.getVersionedNodeType(instantiate(found.file), version);
  if (!versions.has(type)) versions.set(type, completed(withStoredData(name, type)));
  return versions.get(type);
}

function completed(type) {
  if (type.execute || type.trigger || type.supplyData) return type;
  if (type.webhook && !type.description.requestDefaults) return type;
  const properties = [...type.description.properties, type.poll ? POLL_TIMES : REQUEST_OPTIONS];
  return Object.assign(Object.create(type), { description: { ...type.description, properties } });
}

export function credentialType(name) {
  const found = entry("credentials", name);
  return found && instantiate(found.file);
}

/** The nearest first. */
export function parentsOf(name) {
  return (credentialType(name)?.extends ?? []).flatMap((parent) => [parent, ...parentsOf(parent)]);
}
