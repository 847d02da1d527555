// n8n's Agent imports sqlite3 for a kind of agent that is not measured, and its native part is not built.
const Module = require("node:module");
const load = Module._load;
Module._load = (name, ...rest) => (name === "sqlite3" ? {} : load(name, ...rest));
