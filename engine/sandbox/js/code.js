// The process that runs the scripts of Code nodes, a turn at a time. engine/nodes/transform/code/run.py explains turns.

import { services } from "./code/services.js";
import { sources } from "./code/sources.js";
import { serve } from "./pipe.js";
import { Realm } from "./realm.js";
import { Recent } from "./realm/recent.js";

const realms = new Recent(64);
// A request begins with its realm's name, so that the rest is parsed only once, inside the realm.
const REALM = /^\{"realm":"((?:[^"\\]|\\.)*)"/;

serve((request) => {
  const name = REALM.exec(request)?.[1];
  const realm = realms.get(name, () => new Realm("realm/code/main.js", (source) => source, { services, sources }));
  // A realm's promises settle only once it has returned, so it is entered again until it has a report.
  let started = performance.now();
  let report = realm.run(request);
  while (report === "replaying" || report === "playing") {
    if (report === "replaying") started = performance.now();
    report = realm.run("null");
  }
  return `[${(performance.now() - started) / 1000},${report}]`;
});
