// Polls the status, and answers the controls.

const pageSize = 20;
const severities = ["stuck", "warning", "ok"];
// A daemon that takes longer than this to answer is shown as not responding, while the request goes on.
const unresponsiveAfter = 3000;

let latest = null;
let offline = false;
let firstShown = 0;

function selection({ pipeline, search = "", problems }) {
  if (pipeline) return latest.pipelines.filter((p) => p.name === pipeline);
  const query = search.trim().toLowerCase();
  const inexact = (p) => p.name.toLowerCase() !== query;
  return latest.pipelines
    .filter((p) => p.name.toLowerCase().includes(query) && (p.state !== "ok" || !problems))
    .sort((a, b) => inexact(a) - inexact(b) || severities.indexOf(a.state) - severities.indexOf(b.state));
}

// Only one page of pipelines is drawn in full. The overview has a square for each.
function draw() {
  drawHeader(latest, offline);
  if (!latest) return;
  const view = currentView();
  const selected = selection(view);
  firstShown = Math.max(0, Math.min(firstShown, Math.floor((selected.length - 1) / pageSize) * pageSize));
  const shown = selected.slice(firstShown, firstShown + pageSize);
  const nothing = view.pipeline ? `There is no pipeline named “${view.pipeline}”.` : "No pipeline matches.";
  document.body.classList.toggle("single", Boolean(view.pipeline));
  patch(byId("problems"), (latest.problems ?? []).map((p) => problem(p)));
  patch(byId("totals"), totals(latest));
  patch(byId("overview"), latest.pipelines.length > pageSize
    ? latest.pipelines.map((p) => element("i", { class: toneOf(p), title: p.name })) : []);
  patch(byId("pipelines"), shown.length ? shown.map((p) => pipelineCard(p, latest.time)) : [element("p", "soft", nothing)]);
  byId("pager").hidden = selected.length <= pageSize;
  byId("range").textContent = `${firstShown + 1}–${firstShown + shown.length} of ${whole(selected.length)}`;
  byId("previous").disabled = firstShown === 0;
  byId("next").disabled = firstShown + pageSize >= selected.length;
  drawInspector(latest);
}

// cause is "" once the daemon responds again.
function showOffline(cause) {
  offline = Boolean(cause);
  const figures = latest ? ` The figures below are from ${new Date(latest.time).toLocaleTimeString()}.` : "";
  byId("offline").textContent = offline ? `The daemon is not responding (${cause}).${figures} This page keeps trying.` : "";
  byId("offline").hidden = !offline;
  document.body.classList.toggle("stale", offline);
}

function askForToken(wasWrong) {
  latest = null;
  closeInspector();
  draw();
  byId("refused").hidden = !wasWrong;
  byId("live").hidden = true;
  byId("login").hidden = false;
  byId("token").focus();
}

// A status costs the daemon in proportion to its pipelines. A hidden tab still polls, for its title.
function pollInterval() {
  return document.hidden ? 3000 : Math.min(5000, Math.max(1000, 3 * (latest?.pipelines.length ?? 0)));
}

async function poll() {
  const overdue = setTimeout(() => {
    if (!offline) showOffline(`no response within ${unresponsiveAfter / 1000} s`);
    drawHeader(latest, offline);
  }, unresponsiveAfter);
  try {
    const status = await fetchStatus();
    addHistory(status, latest);
    latest = status;
    byId("live").hidden = false;
    showOffline("");
  } catch (error) {
    showOffline(error instanceof WrongToken ? "" : error.message);
    if (error instanceof WrongToken) return askForToken(forgetToken());
  } finally {
    clearTimeout(overdue);
  }
  setTimeout(poll, pollInterval());
  draw();
}

function showFrom(first) {
  firstShown = first;
  draw();
}

function followAddress() {
  const { search = "", problems } = currentView();
  byId("search").value = search;
  byId("troubled").checked = Boolean(problems);
  showFrom(0);
}

function followSearch() {
  amendView({ search: byId("search").value, problems: byId("troubled").checked && "1" });
  showFrom(0);
}

function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

addEventListener("hashchange", followAddress);
byId("search").addEventListener("input", followSearch);
byId("troubled").addEventListener("change", followSearch);
byId("previous").addEventListener("click", () => showFrom(firstShown - pageSize));
byId("next").addEventListener("click", () => showFrom(firstShown + pageSize));
byId("overview").addEventListener("click", ({ target }) => {
  if (target.title) location.hash = pipelineLink(target.title);
});
byId("close").addEventListener("click", () => byId("inspector").close());
byId("inspector").addEventListener("close", () => {
  // Without inspected, the page has closed it by itself, and the address is right already.
  if (inspected && !byId("inspector").open) {
    inspected = null;
    amendView({ filter: "" });
  }
});
byId("refresh").addEventListener("click", () => loadFailures(latest.time));
onSubmit("trace", traceLine);
onSubmit("login", () => {
  const kept = keepToken(byId("token").value.trim());
  byId("token").value = "";
  if (!kept) return askForToken(true);
  byId("login").hidden = true;
  poll();
});
followAddress();
poll();
