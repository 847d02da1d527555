// The text of each module that runs inside a realm. Importing is the only way that this process can read a file.

import jmespath from "./libraries/jmespath.js" with { type: "text" };
import luxon from "./libraries/luxon.js" with { type: "text" };
import draft from "./realm/draft.js" with { type: "text" };
import evaluate from "./realm/evaluate.js" with { type: "text" };
import arrays from "./realm/extensions/arrays.js" with { type: "text" };
import dates from "./realm/extensions/dates.js" with { type: "text" };
import extensions from "./realm/extensions/index.js" with { type: "text" };
import numbers from "./realm/extensions/numbers.js" with { type: "text" };
import objects from "./realm/extensions/objects.js" with { type: "text" };
import prose from "./realm/extensions/prose.js" with { type: "text" };
import strings from "./realm/extensions/strings.js" with { type: "text" };
import values from "./realm/extensions/values.js" with { type: "text" };
import web from "./realm/extensions/web.js" with { type: "text" };
import globals from "./realm/globals.js" with { type: "text" };
import history from "./realm/history.js" with { type: "text" };
import host from "./realm/host.js" with { type: "text" };
import integers from "./realm/integers.js" with { type: "text" };
import recent from "./realm/recent.js" with { type: "text" };
import variables from "./realm/variables.js" with { type: "text" };

export const sources = {
  "libraries/jmespath.js": `const exports = {}; ${jmespath}; export const { search } = exports;`,
  "libraries/luxon.js": luxon,
  "realm/draft.js": draft,
  "realm/evaluate.js": evaluate,
  "realm/extensions/arrays.js": arrays,
  "realm/extensions/dates.js": dates,
  "realm/extensions/index.js": extensions,
  "realm/extensions/numbers.js": numbers,
  "realm/extensions/objects.js": objects,
  "realm/extensions/prose.js": prose,
  "realm/extensions/strings.js": strings,
  "realm/extensions/values.js": values,
  "realm/extensions/web.js": web,
  "realm/globals.js": globals,
  "realm/history.js": history,
  "realm/host.js": host,
  "realm/integers.js": integers,
  "realm/recent.js": recent,
  "realm/variables.js": variables,
};
