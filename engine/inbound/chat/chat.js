// Text enters the page only through textContent, and requests go only to the page's own address.

const TRIES = 6;
const ADDRESS = location.origin + location.pathname;

const { dataset } = document.querySelector("main");
const log = document.querySelector("[role=log]");
const form = document.querySelector("form");
const [field, button, picker] = form.elements;

class Refused extends Error {}

const newId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");

function keptSession() {
  try {
    return localStorage[ADDRESS] ??= newId();
  } catch { // a browser may deny storage, as in another site's frame
    return newId();
  }
}

const sessionId = "resumes" in dataset ? keptSession() : newId();

function write(bubble, text) {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 80;
  bubble.textContent = text;
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

function say(kind, text = "") {
  const bubble = Object.assign(document.createElement("p"), { className: kind, dir: "auto", textContent: text });
  log.append(bubble);
  log.scrollTop = log.scrollHeight;
  return bubble;
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

async function post(fields, files = [], headers = {}) {
  let body = JSON.stringify(fields);
  if (files.length) {
    body = new FormData();
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    for (const file of files) body.append("files", file);
  } else headers = { ...headers, "content-type": "application/json" };
  const response = await fetch(ADDRESS, { method: "POST", headers, body });
  if (response.ok) return response;
  const message = parsed(await response.text())?.message ?? `The server answered ${response.status}.`;
  throw response.status > 500 ? new Error(message) : new Refused(message);
}

function textOf(answer) {
  const first = Array.isArray(answer) && answer.length === 1 ? answer[0] : answer;
  const said = first?.output ?? first?.text ?? first?.message ?? first;
  return typeof said === "string" ? said : JSON.stringify(said, null, 2);
}

function textOfLines(lines) {
  const rounds = [""];
  for (const { type, content } of lines) {
    if (type === "begin") rounds.push("");
    else if (type === "item") rounds[rounds.length - 1] += content;
  }
  return rounds.filter(Boolean).join("\n\n");
}

async function readStream(response, bubble) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const lines = [];
  let begun = "";
  for (let piece; !(piece = await reader.read()).done;) {
    const texts = (begun + piece.value).split("\n");
    begun = texts.pop();
    for (const line of texts.map(parsed)) {
      if (line.type === "retract") lines.length -= line.lines;
      else lines.push(line);
    }
    write(bubble, textOfLines(lines));
  }
  const last = lines.at(-1);
  if (last?.type === "error") throw new Refused(textOf(parsed(last.content ?? "The workflow failed.")));
}

/** Its key makes a message safe to send again, so a broken connection costs only a pause. */
async function ask(chatInput, files, bubble) {
  const headers = { "idempotency-key": newId() };
  for (let number = 1;; number++) {
    try {
      const response = await post({ action: "sendMessage", sessionId, chatInput }, files, headers);
      if ("streams" in dataset) return await readStream(response, bubble);
      return write(bubble, textOf(parsed(await response.text())));
    } catch (error) {
      if (error instanceof Refused || number === TRIES) throw error;
      await new Promise((resolve) => setTimeout(resolve, 250 * 2 ** number));
    }
  }
}

async function send() {
  const text = field.value.trim(), files = [...picker?.files ?? []];
  if (button.disabled || !(text || files.length)) return;
  say("user", [text, ...files.map((file) => file.name)].filter(Boolean).join("\n"));
  const bubble = say("bot");
  form.reset();
  button.disabled = bubble.ariaBusy = true;
  try {
    await ask(text, files, bubble);
    if (!bubble.textContent) write(bubble, "The workflow gave no answer.");
  } catch (error) {
    if (!bubble.textContent) bubble.remove();
    say("failure", error.message);
    field.value ||= text;
  } finally {
    button.disabled = bubble.ariaBusy = false;
    field.focus();
  }
}

async function showEarlierMessages() {
  const kinds = { HumanMessage: "user", AIMessage: "bot", AIMessageChunk: "bot" };
  button.disabled = true;
  try {
    const { data } = await (await post({ action: "loadPreviousSession", sessionId })).json();
    for (const { id, kwargs } of data ?? []) {
      if (Object.hasOwn(kinds, id.at(-1)) && kwargs.content) say(kinds[id.at(-1)], textOf(kwargs.content));
    }
  } catch (error) {
    say("failure", `The earlier messages could not be loaded: ${error.message}`);
  } finally {
    button.disabled = false;
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});
field.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    send();
  }
});
if ("resumes" in dataset) showEarlierMessages();
