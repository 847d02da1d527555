// Libraries print. Standard output belongs to the protocol, and what they print may hold a secret.

import process from "node:process";

for (const name of ["debug", "dir", "error", "info", "log", "table", "trace", "warn"]) console[name] = () => {};
process.stdout.write = process.stderr.write = () => true;
