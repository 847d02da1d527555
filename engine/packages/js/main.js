// Runs the nodes of installed packages, many at once. ../process.py describes the lines that it speaks.

import "./quiet.js";
import "./replayable.js";
import "./network.js";
import "./sockets.js";
import "./approvals.js";
import { readMessages, send } from "./pipe.js";
import { currentRun, Run } from "./run.js";
import { authenticate } from "./tasks/authenticate.js";
import { describe } from "./tasks/describe.js";
import { execute } from "./tasks/execute.js";
import { tools } from "./tasks/tools.js";
import { delivery, hook, poll } from "./tasks/triggers.js";

const TASKS = { authenticate, delivery, describe, execute, hook, poll, tools };

// Libraries leave promises behind, and one run's mistake must not end the others.
for (const name of ["unhandledrejection", "error"]) addEventListener(name, (event) => event.preventDefault());

// By then it is no longer known whose mistake it was, so a timer's is caught here.
const startTimer = setTimeout;
const failingItsRun = (work) => (...given) => {
  try {
    work(...given);
  } catch (error) {
    currentRun()?.fail(error);
  }
};
/** @type {any} */ (globalThis).setTimeout = new Proxy(startTimer, {
  apply: (_, __, [work, ...rest]) => startTimer(failingItsRun(work), ...rest),
});

for await (const message of readMessages()) {
  if (message.type === "ping") send({ type: "pong" });
  else if (message.type === "start") new Run(message).perform(TASKS[message.task]);
  else if (message.type === "outcome") Run.find(message.run)?.hear(message.key, message.outcome);
  else if (message.type === "part") Run.find(message.run)?.hearPart(message.key, message.part);
  else if (message.type === "stop") Run.find(message.run)?.stop();
}
Deno.exit();
