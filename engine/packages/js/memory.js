// The memories and the simple vector store keep their data with the server, and not in this process.

import { load, TREES } from "./modules.js";
import { currentRun } from "./run.js";

const AI = "@n8n/n8n-nodes-langchain";

const ask = (kind, request) => currentRun()?.ask(kind, request);

/** Gives the node type to use in place of the package's own. */
export function withStoredData(name, type) {
  if (name.startsWith(`${AI}.vectorStoreInMemory`)) useStoredVectors();
  const placeOf = PLACES[name];
  if (!placeOf) return type;
  return Object.assign(Object.create(type), {
    supplyData(item) {
      return Promise.resolve({ response: memoryAt(placeOf(this, item)) });
    },
  });
}

const helpers = () => load(`${TREES[0]}/node_modules/${AI}/dist/utils/helpers.js`);
const windowOf = (context, item) => Math.max(0, Math.trunc(2 * context.getNodeParameter("contextWindowLength", item)));

/** Where a session is kept, and how many of its last messages a model is shown. */
const PLACES = {
  [`${AI}.memoryBufferWindow`]: (context, item) => ({
    session: context.getNode().typeVersion < 1.2
      ? helpers().coerceSessionIdToString(context, context.getNodeParameter("sessionKey", item), item)
      : helpers().getSessionId(context, item),
    window: windowOf(context, item),
  }),
  [`${AI}.memoryPostgresChat`]: (context, item) => ({
    node: context.getNode().name,
    table: String(context.getNodeParameter("tableName", item, "") ?? ""),
    session: helpers().getSessionId(context, item),
    window: context.getNode().typeVersion < 1.1 ? 0 : windowOf(context, item),
  }),
};

function memoryAt({ window, ...place }) {
  const { mapChatMessagesToStoredMessages, mapStoredMessagesToChatMessages } = load("@langchain/core/messages");
  const { BaseListChatMessageHistory, InMemoryChatMessageHistory } = load("@langchain/core/chat_history");
  const { BufferMemory } = load("@langchain/classic/memory");
  const change = (action, messages = []) =>
    ask("messages", { ...place, action, messages: mapChatMessagesToStoredMessages(messages) });
  const read = async (last) =>
    mapStoredMessagesToChatMessages(await ask("messages", { ...place, action: "read", last }));

  const history = (last) =>
    Object.assign(new BaseListChatMessageHistory(), {
      getMessages: () => read(last),
      addMessage: (message) => change("add", [message]),
      addMessages: (messages) => change("add", messages),
      clear: () => change("clear"),
    });
  const settings = { memoryKey: "chat_history", inputKey: "input", outputKey: "output", returnMessages: true };
  const { loadMemoryVariables, saveContext } = BufferMemory.prototype;
  const seeing = (memory, chatHistory) => Object.assign(Object.create(memory), { chatHistory });

  return Object.assign(new BufferMemory({ ...settings, chatHistory: history(null) }), {
    loadMemoryVariables(values) {
      return loadMemoryVariables.call(seeing(this, history(window || null)), values);
    },

    /** A question and its answer are added as one, so that no other turn comes between them. */
    async saveContext(input, output) {
      const turn = new InMemoryChatMessageHistory();
      await saveContext.call(seeing(this, turn), input, output);
      await change("add", await turn.getMessages());
    },
  });
}

function useStoredVectors() {
  const { VectorStore } = load("@langchain/core/vectorstores");
  const { Document } = load("@langchain/core/documents");

  class StoredVectors extends VectorStore {
    constructor(embeddings, key) {
      super(embeddings, {});
      this.key = String(key);
    }

    _vectorstoreType() {
      return "memory";
    }

    async addDocuments(documents, { clears = false } = {}) {
      const vectors = await this.embeddings.embedDocuments(documents.map((each) => each.pageContent));
      const entries = documents.map((document, place) => ({ document, vector: vectors[place] }));
      await ask("add_documents", { key: this.key, documents: entries, clears });
    }

    async similaritySearchVectorWithScore(vector, most) {
      const found = await ask("search_documents", { key: this.key, vector, most: Math.trunc(most) || 0 });
      return found.map(([document, score]) => [new Document(document), score]);
    }
  }

  load("@n8n/ai-utilities").MemoryVectorStoreManager.getInstance = (embeddings) => ({
    getVectorStore: (key) => Promise.resolve(new StoredVectors(embeddings, key)),
    addDocuments: (key, documents, clears) =>
      new StoredVectors(embeddings, key).addDocuments(documents, { clears: Boolean(clears) }),
  });
}
