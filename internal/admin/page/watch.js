// Polls the status, keeps the history, and answers the controls.

const pageSize = 20;
const severities = ["stuck", "warning", "ok"];
const byId = (id) => document.getElementById(id);

let latest = null;
let firstShown = 0;

// Gives each input and output the history of its rate, carried over from the status before.
function addHistory(status, before) {
  if (before?.started !== status.started) before = null;
  const seconds = (Date.parse(status.time) - Date.parse(before?.time)) / 1000;
  const extended = (history, value) => [...history.slice(1 - historyLength), value];
  const earlier = new Map(before?.pipelines.map((p) => [p.name, p]));
  const follow = (side) => {
    let total = 0;
    for (const pipeline of status.pipelines) {
      for (const part of pipeline[side]) {
        const old = earlier.get(pipeline.name)?.[side].find((other) => other.name === part.name);
        part.history = old && seconds > 0 ? extended(old.history, Math.max(0, part.events - old.events) / seconds) : [];
        total += part.history.at(-1) ?? 0;
      }
    }
    return total;
  };
  const [received, delivered] = [follow("inputs"), follow("outputs")];
  const memory = status.memory.resident_bytes ?? status.budgets.reduce((sum, b) => sum + b.used_bytes, 0);
  status.history = {
    received: before ? extended(before.history.received, received) : [],
    delivered: before ? extended(before.history.delivered, delivered) : [],
    memory: extended(before?.history.memory ?? [], memory),
  };
}

function selection() {
  const query = byId("search").value.trim().toLowerCase();
  const inexact = (p) => p.name.toLowerCase() !== query;
  return latest.pipelines
    .filter((p) => p.name.toLowerCase().includes(query) && (p.state !== "ok" || !byId("troubled").checked))
    .sort((a, b) => inexact(a) - inexact(b) || severities.indexOf(a.state) - severities.indexOf(b.state));
}

// Only one page of pipelines is drawn in full. The overview has a square for each.
function draw() {
  const selected = selection();
  firstShown = Math.max(0, Math.min(firstShown, Math.floor((selected.length - 1) / pageSize) * pageSize));
  const shown = selected.slice(firstShown, firstShown + pageSize);
  const stuck = latest.pipelines.filter((p) => p.state === "stuck").length;
  document.title = `${stuck ? `(${stuck} stuck) ` : ""}${latest.node} · pipeline`;
  patch(byId("daemon"), summary(latest));
  patch(byId("problems"), (latest.problems ?? []).map(problem));
  patch(byId("totals"), totals(latest));
  patch(byId("overview"), latest.pipelines.length > pageSize
    ? latest.pipelines.map((p) => element("i", { class: toneOf(p), title: p.name })) : []);
  patch(byId("pipelines"), shown.length
    ? shown.map((p) => pipelineCard(p, Date.parse(latest.time))) : [element("p", "soft", "No pipeline matches.")]);
  byId("pager").hidden = selected.length <= pageSize;
  byId("range").textContent = `${firstShown + 1}–${firstShown + shown.length} of ${selected.length.toLocaleString("en")}`;
  byId("previous").disabled = firstShown === 0;
  byId("next").disabled = firstShown + pageSize >= selected.length;
}

function showOffline(message) {
  byId("offline").textContent = message;
  byId("offline").hidden = !message;
  document.body.classList.toggle("stale", Boolean(message));
}

function askForToken() {
  byId("refused").hidden = !sessionStorage.getItem("token");
  sessionStorage.removeItem("token");
  byId("live").hidden = true;
  byId("login").hidden = false;
  byId("token").focus();
}

// Returns the status, or null if it takes another token. A header holds bytes, so the token goes as UTF-8.
async function fetchStatus() {
  const token = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem("token") ?? ""));
  const response = await fetch("api/v1/status", {
    headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(15000),
  });
  if (response.status === 401) return null;
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.json();
}

async function poll() {
  if (document.hidden && latest) return setTimeout(poll, 500);
  try {
    const status = await fetchStatus();
    showOffline("");
    if (!status) return askForToken();
    addHistory(status, latest);
    latest = status;
    byId("live").hidden = false;
    draw();
  } catch (error) {
    showOffline(`The daemon does not answer (${error.message}). This page keeps trying.`);
  }
  // A status costs the daemon in proportion to its pipelines.
  setTimeout(poll, Math.min(5000, Math.max(1000, 3 * (latest?.pipelines.length ?? 0))));
}

function showFrom(first) {
  firstShown = first;
  draw();
}

byId("search").addEventListener("input", () => showFrom(0));
byId("troubled").addEventListener("change", () => showFrom(0));
byId("previous").addEventListener("click", () => showFrom(firstShown - pageSize));
byId("next").addEventListener("click", () => showFrom(firstShown + pageSize));
byId("overview").addEventListener("click", ({ target }) => {
  byId("search").value = target.title;
  byId("troubled").checked = false;
  showFrom(0);
});
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  byId("login").hidden = true;
  poll();
});
poll();
