// What the packages' code asks of n8n's store of credentials, and how a credential signs a request.

import { fillTemplate } from "./expressions.js";
import { credentialType, parentsOf } from "./types.js";

const MOST_SESSIONS = 1000;
/** What signing in gave, by the credential's content. It is kept only here, so another host signs in again. */
const sessions = new Map();

export class Credentials {
  #run;
  #asked = new Map();

  constructor(run) {
    this.#run = run;
  }

  getParentTypes = parentsOf;
  getCredentialsProperties = (type) => credentialType(type)?.properties ?? [];
  isCredentialUsableByNode = () => true;
  // Only the server handles OAuth2's tokens.
  runPreAuthentication() {}
  updateCredentialsOauthTokenData() {}

  async getDecrypted(_additionalData, reference, type, _mode, _executeData, _raw, scope) {
    const first = await this.#ask(reference, type, 0);
    const { data } = first.varies ? await this.#ask(reference, type, scope?.itemIndex ?? 0) : first;
    return structuredClone(data);
  }

  #ask(reference, type, item) {
    const key = JSON.stringify([reference, type, item]);
    if (!this.#asked.has(key)) this.#asked.set(key, this.#run.ask("credential", { reference, type, item }));
    return this.#asked.get(key);
  }

  async preAuthentication(helpers, data, typeName, _node, hasExpired) {
    const type = credentialType(typeName);
    const expiring = type?.preAuthentication && type.properties.find((each) => each.typeOptions?.expirable);
    if (!expiring) return undefined;
    const key = JSON.stringify([typeName, type.properties.map(({ name, type }) => type === "hidden" || data[name])]);
    if (hasExpired || !sessions.has(key)) {
      const session = await this.#run.unrecorded(() => type.preAuthentication.call(helpers, data));
      if (sessions.size >= MOST_SESSIONS) sessions.clear();
      sessions.set(key, session);
    }
    for (const value of Object.values(sessions.get(key) ?? {})) this.#run.secrets.add(String(value));
    return sessions.get(key);
  }

  async authenticate(data, typeName, request) {
    const method = credentialType(typeName)?.authenticate;
    if (typeof method === "function") {
      return await this.#run.unrecorded(() => method.call(credentialType(typeName), data, request));
    }
    const signed = { ...request };
    for (const [part, templates] of Object.entries(method?.properties ?? {})) {
      const fill = (value) => typeof value === "string" ? fillTemplate(value, data) : value;
      const entries = typeof templates === "object" && Object.entries(templates).map((each) => each.map(fill));
      signed[part] = entries ? { ...signed[part], ...Object.fromEntries(entries) } : fill(templates);
    }
    return signed;
  }
}
