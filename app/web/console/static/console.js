// Every page but the live log works without this. Users' text only ever goes into textContent.

const MOST_ROWS = 300;
const RECONNECT_MS = 1000;
const INSTANTS = ["instant", "from", "to", "next", "oldest"];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function anchor(text, href) {
  return Object.assign(element("a", "", text), { href });
}

function toneOf({ type, facts }) {
  if (/\.(failed|dead|timed_out)$/.test(type) || facts.status === "error") return "bad";
  if (/\.(expired|repeated|missed|retrying)$/.test(type)) return "warn";
  return facts.status === "success" ? "good" : "idle";
}

function subjectOf({ executionId, scheduleId, scheduleName, workflowId, workflowName, stream }) {
  const name = element("bdi", "", workflowName ?? "");
  if (executionId) return [anchor(`#${executionId}`, `/console/executions/${executionId}`), " ", name];
  if (scheduleName) return [anchor(scheduleName, `/console/schedules/${encodeURIComponent(scheduleId)}`)];
  return [workflowName && stream === `workflow:${workflowId}` ? name : stream];
}

function factText(name, value, event, clock) {
  if (name === "until" && typeof value === "number") return clock.format(value * 1000);
  if (INSTANTS.includes(name) && !isNaN(Date.parse(value))) return clock.format(Date.parse(value));
  if (name === "gate" && value === `workflow:${event.workflowId}`) return event.workflowName ?? value;
  return typeof value === "string" ? value : JSON.stringify(name === "seconds" ? +value.toFixed(3) : value);
}

function rowOf(event, clock) {
  const facts = Object.entries(event.facts)
    .filter(([name]) => !["version_id", "workflow_id", "started_at", "trace"].includes(name))
    .map(([name, value]) => {
      const text = factText(name, value, event, clock).slice(0, 200);
      return element("span", "fact", element("span", "faint", `${name} `), element("bdi", "", text));
    });
  return element(
    "tr",
    "",
    element("td", "nowrap mono faint", clock.format(new Date(event.at))),
    element("td", "", element("span", `badge mono ${toneOf(event)}`, event.type)),
    element("td", "name", ...subjectOf(event)),
    element("td", "facts", ...facts),
    element("td", "nowrap mono faint wide-only", event.instance),
  );
}

function followLog(log) {
  const [rows, state, button, empty] = ["tbody", "[role=status]", "button", ".empty"].map((s) => log.querySelector(s));
  const clock = new Intl.DateTimeFormat("en-GB", {
    timeZone: log.dataset.zone,
    day: "numeric",
    month: "short",
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    fractionalSecondDigits: 3,
  });
  const address = new URL(log.dataset.source, location);
  const unseen = [];
  let [source, ending, paused] = [null, null, false];

  function say() {
    const [text, tone] = ending
      ? [ending, "bad"]
      : source.readyState !== EventSource.OPEN
      ? ["Reconnecting", "warn"]
      : paused
      ? ["Paused", "idle"]
      : ["Live", "good"];
    Object.assign(state, { textContent: text, className: `badge ${tone}` });
  }

  function connect() {
    source = new EventSource(address);
    source.onopen = say;
    source.onmessage = ({ data, lastEventId }) => {
      address.searchParams.set("cursor", lastEventId);
      if (unseen.push(data) > MOST_ROWS) unseen.shift();
    };
    source.onerror = () => {
      source.close();
      say();
      setTimeout(reconnect, RECONNECT_MS);
    };
  }

  // An EventSource gives up at any status but 200, and does not tell which it was.
  async function reconnect() {
    const answer = await fetch(address, { redirect: "manual" }).catch(() => null);
    answer?.body?.cancel();
    if (answer?.type === "opaqueredirect" || [400, 403, 410].includes(answer?.status)) ending = "Ended: reload the page";
    else if (answer?.ok) connect();
    else setTimeout(reconnect, RECONNECT_MS);
    say();
  }

  connect();
  button.onclick = () => {
    paused = !paused;
    button.textContent = paused ? "Resume" : "Pause";
    say();
  };
  setInterval(() => {
    if (paused || !unseen.length) return;
    rows.prepend(...unseen.splice(0).reverse().map((data) => rowOf(JSON.parse(data), clock)));
    while (rows.children.length > MOST_ROWS) rows.lastElementChild.remove();
    empty.hidden = true;
  }, 200);
}

function centre(chosen) {
  const frame = chosen.closest(".scrolls");
  const [inner, outer] = [chosen.getBoundingClientRect(), frame.getBoundingClientRect()];
  if (inner.right > outer.right) frame.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
  if (inner.bottom > outer.bottom) frame.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
}

// So that Back to a form that was posted asks for its page, and does not fail for want of the post.
history.replaceState(null, "");

document.querySelectorAll("[data-source]").forEach(followLog);
document.querySelectorAll(".scrolls [aria-current]").forEach(centre);

addEventListener("submit", (event) => {
  const { confirm: question, sent } = event.target.dataset;
  // A double click must not start two executions.
  if (sent || question && !confirm(question)) event.preventDefault();
  else if (event.target.method === "post") event.target.dataset.sent = "yes";
});
addEventListener("pageshow", () => document.querySelectorAll("[data-sent]").forEach((form) => delete form.dataset.sent));

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, select, textarea")) return;
  event.preventDefault();
  document.querySelector("#search")?.focus();
});
