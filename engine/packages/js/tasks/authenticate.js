// Signs a request of the server's own HTTP Request node with a credential that a package declares.

import { Credentials } from "../credentials.js";
import { core } from "../modules.js";

export async function authenticate(run) {
  const { credentialType: type, data, request, hasExpired } = run.start;
  const credentials = new Credentials(run);
  const helpers = core.getRequestHelperFunctions({}, {}, {});
  const session = await credentials.preAuthentication({ helpers }, data, type, undefined, hasExpired);
  const signed = await credentials.authenticate({ ...data, ...session }, type, request);
  return { request: signed, secrets: [...run.secrets], expires: Boolean(session) };
}
