// The links in a message that waits for an answer lead to the server's own page.

import { core } from "./modules.js";
import { currentRun } from "./run.js";

core.ExecuteContext.prototype.getSignedResumeUrl = (query = {}) => {
  const url = currentRun()?.start.answerUrl;
  if (!url) throw new Error("this node waits in a way that is not supported");
  return [url, new URLSearchParams(query).toString()].filter(Boolean).join("&");
};
