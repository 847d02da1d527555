// A session with an MCP server does not outlive its process, so its requests cannot be replayed. They are made live,
// and what a tool gave is recorded instead.

import { adapt } from "./modules.js";
import { currentRun } from "./run.js";
import { step } from "./tools.js";

const adapted = new WeakSet();

adapt("@modelcontextprotocol/sdk/client/index.js", (module) => {
  if (adapted.has(module)) return module;
  adapted.add(module);
  const { prototype } = module.Client;
  for (const name of ["connect", "close", "listTools", "callTool"]) {
    const method = prototype[name];
    prototype[name] = function (...given) {
      const live = () => currentRun()?.unrecorded(() => method.apply(this, given)) ?? method.apply(this, given);
      if (name !== "callTool") return live();
      return step(given[0].name, { arguments: given[0].arguments, server: serverOf(this) }, 0, live, true);
    };
  }
  return module;
});

/** Without the path, which may be the server's only secret. */
const serverOf = (client) => client.transport?._url?.host;
