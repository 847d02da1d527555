// Signs a request of the server's own HTTP Request node with a credential that a package declares.

import { core } from "../modules.js";
import { additionalDataOf } from "../workflow.js";

export async function authenticate(run) {
  const { credentialType: type, data, request, hasExpired } = run.start;
  const additionalData = additionalDataOf(run);
  const credentials = additionalData.credentialsHelper;
  const { helpers } = new core.HookContext({}, {}, additionalData); // the least that has the helpers for requests
  const session = await credentials.preAuthentication({ helpers }, data, type, undefined, hasExpired);
  const signed = await credentials.authenticate({ ...data, ...session }, type, request);
  return { request: signed, secrets: [...run.secrets], expires: Boolean(session) };
}
