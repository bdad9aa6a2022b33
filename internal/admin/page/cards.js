// Draws a pipeline: its problems, and its inputs, filters and outputs.

function account(label, { used_bytes: used, floor_bytes: floor, max_bytes: max }, ...more) {
  return element("div", "account",
    element("div", "row", soft(label), element("span", {}, size(used))),
    bar(used, max, floor),
    facts(`floor ${size(floor)}`, `max ${size(max)}`), more);
}

function problem({ severity, sentence, reason, filter, link }, pipeline) {
  return element("p", `problem ${severity}`,
    element("span", "sentence", withCode(sentence)),
    reason && element("span", "reason", reason),
    link && element("a", { href: filterLink(pipeline.name, filter) }, "See the failing events"));
}

// Returns the severity of the worst problem that names an input, a filter or an output.
const severityOf = (pipeline, kind, part) => pipeline.problems?.find((p) => p[kind] === part.name)?.severity;
const activityOf = (part) => moving(part.history) ? "ok" : "idle";

// Counts of what went wrong. They stand out from the other facts.
function faults(...list) {
  const shown = list.filter(Boolean);
  return shown.length > 0 && element("div", "facts faults", shown.join(" · "));
}

function component(part, now, ...details) {
  const flowing = part.history.at(-1) >= slowRate;
  return element("div", {},
    element("div", "row",
      element("span", "name", element("b", {}, part.name), part.type !== part.name && [" ", soft(part.type)]),
      element("span", "rate", `${rate(part.history)}/s`)),
    graph(part.history),
    facts(count(part.events, "event"), part.last_event_time && !flowing && `last ${ago(part.last_event_time, now)}`),
    details);
}

function input(pipeline, part, now) {
  const pausedTone = pipeline.paused && (pipeline.state === "stuck" ? "stuck" : "warning");
  const tone = pausedTone || severityOf(pipeline, "input", part) || activityOf(part);
  const onlyDelays = (reason) => reason === "CONNECTION_LIMIT" || reason === "DESCRIPTOR_LIMIT";
  const byReason = (counts, verb) => Object.entries(counts ?? {})
    .map(([reason, n]) => reason === "TRUNCATED" ? `${whole(n)} truncated` : `${whole(n)} ${onlyDelays(reason) ? "had to wait" : verb} (${reason})`);
  return element("div", "branch", element("div", `node ${tone}`, component(part, now,
    facts(part.ended ? "ended" : pipeline.paused && "paused", part.listen,
      part.connections !== undefined && count(part.connections, "connection"),
      part.files && `${count(part.files.open, "file")} open, ${size(part.files.behind_bytes)} behind`),
    faults(...byReason(part.refusals, "refused"), ...byReason(part.dropped, "dropped"),
      part.codec_failures && count(part.codec_failures, "codec failure")))));
}

function output(pipeline, part, now) {
  return element("div", "branch", element("div", `node ${severityOf(pipeline, "output", part) ?? activityOf(part)}`,
    account("queue", part.memory,
      facts(`${whole(part.waiting_events)} waiting`, part.waiting_events > 0 && `oldest ${span(part.oldest_event_age_seconds)}`,
        part.blocked_on && `waits for ${part.blocked_on}`)),
    component(part, now,
      facts(part.unacked_deliveries > 1 && `${whole(part.unacked_deliveries)} unacknowledged`,
        part.redeliveries > 0 && `${compact.format(part.redeliveries)} retried`),
      faults(part.dropped_events && `${whole(part.dropped_events)} lost`, part.dead_letters && count(part.dead_letters, "dead letter"))),
    part.latest_reason && facts(`${part.latest_reason}, ${ago(part.latest_reason_time, now)}`)));
}

function filterRow(pipeline, filter) {
  const severity = severityOf(pipeline, "filter", filter);
  const figure = filter.recent_failures > 0
    ? element("span", "failing", `${percent(filter.recent_failures, filter.recent_events)} fail`)
    : soft(filter.dropped > 0 ? `${compact.format(filter.dropped)} dropped` : compact.format(filter.events));
  return element("a", { class: `filter ${severity ?? "idle"}`, href: filterLink(pipeline.name, filter.name), title: filterFacts(filter).join(" · ") },
    element("span", "name", filter.name, filter.note && [" ", soft("built in")]), figure);
}

function filterFacts({ events, failures, dropped, seconds, note }) {
  return [note, count(events, "event"), `${whole(failures)} failed`, `${whole(dropped)} dropped`,
    events > 0 && seconds > 0 && `${span(seconds / events)} per event`].filter(Boolean);
}

function middle(pipeline) {
  const { memory, filters = [], wal } = pipeline;
  return element("div", "middle", element("div", "stage",
    account("input memory", memory),
    filters.length > 0 && element("div", {},
      element("div", "row", soft("filters"), soft("events")),
      element("div", "filters", filters.map((filter) => filterRow(pipeline, filter)))),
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
      element("h2", {}, element("a", { href: pipelineLink(pipeline.name) }, pipeline.name)),
      badge(tone, tone === "ok" ? "flowing" : tone),
      facts(pipeline.wal ? "write-ahead log" : "memory queues",
        pipeline.paused_seconds >= 1 && `paused for ${span(pipeline.paused_seconds)} in total`)),
    (pipeline.problems ?? []).map((p) => problem(p, pipeline)),
    element("div", "flow",
      element("div", "inputs", pipeline.inputs.map((part) => input(pipeline, part, now))),
      middle(pipeline),
      element("div", "outputs", pipeline.outputs.map((part) => output(pipeline, part, now)))));
}

