// Turns a status into elements. Text only ever enters the page as text nodes and attribute values.

const historyLength = 60;
const shapes = new Set(["svg", "rect", "line", "polyline", "polygon"]);

function element(tag, attributes, ...children) {
  const made = shapes.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

// Changes only what differs, so that a selection or a tooltip outlives a refresh.
function patch(parent, children) {
  children.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.append(next);
    } else if (old.nodeName !== next.nodeName) {
      old.replaceWith(next);
    } else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== next.data) old.data = next.data;
    } else if (!old.isEqualNode(next)) {
      for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes) old.setAttribute(name, value);
      patch(old, [...next.childNodes]);
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function span(seconds) {
  const s = Math.floor(seconds);
  if (s < 1) return `${Math.round(seconds * 1000)}ms`;
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor(s % 3600 / 60)}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor(s % 86400 / 3600)}h`;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const rate = (history) => history.length ? compact.format(+history.at(-1).toFixed(1)) : "–";
const count = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;
const soft = (text) => element("span", "soft", text);
const badge = (tone, text) => element("span", `badge ${tone}`, text);
const facts = (...list) => element("div", "facts", list.filter(Boolean).join(" · "));
const moving = (history) => history.slice(-5).some((value) => value > 0);

// Fills the width from the first samples on, and scrolls once the history is full.
function graph(history, top = Math.max(...history, 1) * 1.1) {
  const step = 100 / Math.max(history.length - 1, 1);
  const points = history.map((value, i) => `${(i * step).toFixed(1)},${(20 - 20 * Math.min(value / top, 1)).toFixed(1)}`).join(" ");
  return element("svg", { class: "graph", viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": true },
    element("line", { x2: 100, y1: 20, y2: 20 }),
    history.length > 1 && [element("polygon", { points: `0,20 ${points} 100,20` }), element("polyline", { points })]);
}

function bar(used, max, floor = max, marked = floor < max) {
  const percent = (bytes) => `${Math.min(100, 100 * bytes / Math.max(max, 1)).toFixed(1)}%`;
  return element("svg", { class: "bar", role: "img", "aria-label": `${size(used)} of ${size(max)}` },
    element("rect", { class: "borrowed", height: "100%", width: percent(used > floor ? used : 0) }),
    element("rect", { class: "own", height: "100%", width: percent(Math.min(used, floor)) }),
    marked && element("line", { x1: percent(floor), x2: percent(floor), y2: "100%" }));
}

function account(label, { used_bytes: used, floor_bytes: floor, max_bytes: max }, ...more) {
  return element("div", "account",
    element("div", "row", soft(label), element("span", {}, size(used))),
    bar(used, max, floor),
    facts(`floor ${size(floor)}`, `max ${size(max)}`), more);
}

function problem({ severity, sentence, reason }) {
  const parts = sentence.split(/`([^`]+)`/).map((part, i) => i % 2 ? element("code", {}, part) : part);
  return element("p", `problem ${severity}`, element("span", "sentence", parts), reason && element("span", "reason", reason));
}

function component(part, ...details) {
  return element("div", {},
    element("div", "row",
      element("b", { title: part.name }, part.name), part.type !== part.name && soft(part.type),
      element("span", "rate", `${rate(part.history)}/s`)),
    graph(part.history), facts(...details));
}

function input(pipeline, part) {
  const tone = pipeline.paused ? (pipeline.state === "stuck" ? "stuck" : "warning") : moving(part.history) ? "ok" : "idle";
  return element("div", "branch", element("div", `node ${tone}`, component(part,
    part.ended ? "ended" : pipeline.paused && "paused", part.listen,
    part.connections !== undefined && count(part.connections, "connection"),
    part.files && `${count(part.files.open, "file")} open, ${size(part.files.behind_bytes)} behind`)));
}

function output(pipeline, part, now) {
  const tone = pipeline.problems?.find((p) => p.output === part.name)?.severity ?? (moving(part.history) ? "ok" : "idle");
  const ago = Math.max(0, (now - Date.parse(part.latest_reason_time)) / 1000);
  return element("div", "branch", element("div", `node ${tone}`,
    account("queue", part.memory, part.latest_reason && facts(`${part.latest_reason}, ${span(ago)} ago`)),
    component(part, `lag ${part.lag_events.toLocaleString("en")}`,
      part.lag_events > 0 && `oldest ${span(part.oldest_event_age_seconds)}`,
      part.unacked_deliveries > 1 && `${part.unacked_deliveries} unacked`,
      part.redeliveries > 0 && `${compact.format(part.redeliveries)} retried`,
      part.blocked_on && `waits for ${part.blocked_on}`)));
}

function middle({ memory, filters = [], wal }) {
  const mostFilters = 6;
  const names = filters.slice(0, mostFilters).map((f) => f.name).join(" › ");
  const more = filters.length > mostFilters ? ` and ${filters.length - mostFilters} more` : "";
  return element("div", "middle", element("div", "stage",
    account("input memory", memory),
    filters.length > 0 && element("div", "row", soft("filters"), element("span", {}, names + more)),
    wal && element("div", {},
      element("div", "row", soft("WAL"), element("span", {}, `${size(wal.size_bytes)} of ${size(wal.max_size_bytes)}`)),
      bar(wal.size_bytes, wal.max_size_bytes))));
}

function toneOf(pipeline) {
  if (pipeline.state !== "ok") return pipeline.state;
  return [...pipeline.inputs, ...pipeline.outputs].some((part) => moving(part.history)) ? "ok" : "idle";
}

function pipelineCard(pipeline, now) {
  const tone = toneOf(pipeline);
  return element("article", `card ${tone}`,
    element("div", "title",
      element("h2", {}, pipeline.name), badge(tone, tone === "ok" ? "flowing" : tone),
      facts(pipeline.wal ? "write-ahead log" : "memory queues",
        pipeline.paused_seconds >= 1 && `paused for ${span(pipeline.paused_seconds)} in all`,
        pipeline.dead_letters > 0 && count(pipeline.dead_letters, "dead letter"),
        ...Object.entries(pipeline.dropped ?? {}).map(([reason, n]) => `${n.toLocaleString("en")} dropped (${reason})`))),
    (pipeline.problems ?? []).map(problem),
    element("div", "flow",
      element("div", "inputs", pipeline.inputs.map((part) => input(pipeline, part))),
      middle(pipeline),
      element("div", "outputs", pipeline.outputs.map((part) => output(pipeline, part, now)))));
}

function summary(status) {
  const inState = (state) => status.pipelines.filter((p) => p.state === state).length;
  const [stuck, warned] = [inState("stuck"), inState("warning")];
  const up = span((Date.parse(status.time) - Date.parse(status.started)) / 1000);
  return [
    soft([status.node, count(status.pipelines.length, "pipeline"), `up ${up}`, status.version].join(" · ")),
    stuck > 0 && badge("stuck", `${stuck.toLocaleString("en")} stuck`),
    warned > 0 && badge("warning", count(warned, "warning")),
    !status.ready ? badge("warning", "starting or stopping") : stuck + warned === 0 && badge("ok", "all is well"),
  ].filter(Boolean);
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
    tile(memory.resident_bytes ? "Resident memory" : "Charged memory", size(history.memory.at(-1)),
      `of ${size(memory.limit_bytes)}`, graph(history.memory, memory.limit_bytes)),
    element("div", "card", element("h3", {}, "Budgets"), budgets.map((b) => budget(b, pipelines))),
  ];
}
