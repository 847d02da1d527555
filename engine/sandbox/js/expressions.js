// The process that evaluates expressions. Each workflow gets a realm of its own.

import { inspect } from "./inspect.js";
import { serve } from "./pipe.js";
import { Realm } from "./realm.js";
import { Recent } from "./realm/recent.js";
import { translate } from "./translate.js";

const realms = new Recent(64);
// A request begins with its realm's name, so that the rest is parsed only once, inside the realm.
const REALM = /^\{"realm":"((?:[^"\\]|\\.)*)"/;

serve((request) => {
  if (request.startsWith('{"inspect":')) return JSON.stringify(JSON.parse(request).inspect.map(inspect));
  const name = REALM.exec(request)?.[1];
  return realms.get(name, () => new Realm("realm/evaluate.js", translate)).run(request);
});
