// Draws the header, the tab's title and the totals.

// Returns what is wrong, the worst first, as tones and texts. The header and the tab's title both show it.
function alarms(status, offline) {
  if (offline) return [["stuck", "not responding"]];
  const stuck = status.pipelines.filter((p) => p.state === "stuck").length;
  const warnings = status.pipelines.flatMap((p) => p.problems ?? []).filter((problem) => problem.severity === "warning").length;
  return [
    stuck > 0 && ["stuck", `${whole(stuck)} stuck`],
    status.reloads.last_failed && ["warning", "reload failed"],
    warnings > 0 && ["warning", count(warnings, "warning")],
    !status.ready && ["warning", "starting or stopping"],
  ].filter(Boolean);
}

function daemonFacts({ node, pipelines, time, started, version, reloads }) {
  const reloaded = reloads.last && !reloads.last_failed
    && `Reloaded ${span(Math.max(1, (Date.parse(time) - Date.parse(reloads.last)) / 1000))} ago`;
  const list = [node, count(pipelines.length, "pipeline"), `up ${span((Date.parse(time) - Date.parse(started)) / 1000)}`, version, reloaded];
  return list.filter(Boolean).map((fact) => element("span", {}, fact));
}

// status is null until the daemon has answered once.
function drawHeader(status, offline) {
  const wrong = status || offline ? alarms(status, offline) : [];
  const prefix = wrong.length ? `(${wrong.map(([, text]) => text).join(", ")}) ` : "";
  document.title = prefix + (status ? `${status.node} · pipeline` : "pipeline");
  patch(byId("daemon"), status ? daemonFacts(status) : []);
  patch(byId("health"), status && !wrong.length ? [badge("ok", "all is well")] : wrong.map(([tone, text]) => badge(tone, text)));
}

// Colours a budget by how much of its use lies above the floors of its accounts.
function budget({ name, used_bytes: used, size_bytes: max }, pipelines) {
  const accounts = name === "inputs" ? pipelines.map((p) => p.memory)
    : pipelines.flatMap((p) => p.outputs.map((o) => name === "queues" ? o.memory : o.delivery_memory));
  const borrowed = accounts.reduce((sum, a) => sum + Math.max(0, a.used_bytes - a.floor_bytes), 0);
  return element("div", "budget", name, bar(used, max, Math.max(0, used - borrowed), false), soft(`${size(used)} of ${size(max)}`));
}

function totals({ memory, budgets, history, pipelines }) {
  const tile = (title, figure, unit, drawing) =>
    element("div", "card ok", element("h3", {}, title), element("div", "figure", figure, soft(unit)), drawing);
  return [
    tile("Received", rate(history.received), "events/s", graph(history.received)),
    tile("Delivered", rate(history.delivered), "events/s", graph(history.delivered)),
    tile(memory.resident_bytes ? "Resident memory" : "Memory for events", size(history.memory.at(-1)),
      `of ${size(memory.limit_bytes)}`, graph(history.memory, memory.limit_bytes)),
    element("div", "card", element("h3", {}, "Memory budgets"), budgets.map((b) => budget(b, pipelines))),
  ];
}

