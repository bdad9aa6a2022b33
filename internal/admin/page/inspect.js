// The dialog of one filter: the events that it has lately failed on, and the trace of a pasted line.

// The pipeline and the filter that are open, and when their config was loaded, or null. A response that comes for
// another is not shown.
let inspected = null;

const notice = (tone, text) => element("p", `problem ${tone}`, withCode(text));
const eventText = (event) => element("pre", {}, JSON.stringify(event, null, 2));
// Unlike withCode it keeps the backquotes, since a reason may quote an event.
const reasonText = (reason) => element("div", "why", reason.split(/(`[^`]+`)/).map((part, i) => i % 2 ? element("code", {}, part) : part));

// Follows the address. It is called with every status, which keeps the counts current.
function drawInspector(status) {
  const { pipeline, filter: name } = currentView();
  const { inputs, filters } = status.pipelines.find((p) => p.name === pipeline) ?? {};
  const filter = filters?.find((f) => f.name === name);
  if (!filter) return closeInspector();
  patch(byId("inspected"), [element("h2", {}, filter.name), soft(`${filter.type} filter in ${pipeline}`)]);
  byId("counts").textContent = filterFacts(filter).join(" · ");
  const loaded = `${status.started} ${status.reloads.last}`;
  const wasOpen = inspected?.pipeline === pipeline && inspected.filter === name;
  if (wasOpen && inspected.loaded === loaded) return updateFailures(filter, status.time);
  inspected = { pipeline, filter: name, loaded, inputs: inputs.length, failures: filter.failures };
  // After a reload the line is traced again, which shows whether the new config has fixed it.
  const retrace = wasOpen && byId("steps").hasChildNodes() && byId("line").value;
  byId("failures").replaceChildren(soft("Loading…"));
  byId("steps").replaceChildren();
  if (!byId("inspector").open) byId("inspector").showModal();
  loadFailures(status.time);
  if (retrace) traceLine();
}

// New failures fill only an empty list, so that nothing moves while it is being read.
function updateFailures(filter, now) {
  const times = byId("failures").querySelectorAll("time");
  for (const time of times) time.textContent = ago(time.dateTime, now);
  if (times.length === 0 && filter.failures !== inspected.failures) loadFailures(now);
  inspected.failures = filter.failures;
}

function closeInspector() {
  inspected = null;
  byId("inspector").close();
}

// Fills a part of the dialog with the elements that a request leads to, or with its error.
async function fill(id, load) {
  const asked = inspected;
  const children = await load(asked).catch((error) => [notice("stuck", `That did not work: ${error.message}.`)]);
  if (inspected === asked) byId(id).replaceChildren(...children.filter(Boolean));
}

function loadFailures(now) {
  return fill("failures", async ({ pipeline, filter }) => {
    const samples = await fetchFailures(pipeline, filter);
    return samples.length ? samples.map((sample) => failure(sample, now)) : [soft("This filter has not failed on any recent event.")];
  });
}

function failure({ time, reason, tags = [], event, cut }, now) {
  const retrace = element("button", { type: "button" }, "Trace");
  retrace.addEventListener("click", () => traceAgain(event, tags));
  return element("div", "failure",
    element("div", "row", reasonText(reason), retrace),
    typeof event.message === "string" && element("pre", {}, event.message),
    element("details", {},
      element("summary", {}, element("time", { datetime: time }, ago(time, now)),
        ["", ...tags, cut ? "the event, shortened" : "the whole event"].join(" · ")),
      eventText(event)));
}

// Traces a failed event's message if that is all it has, and else the event without its failure tags.
// With several inputs, conditions may need its "@metadata" to tell them apart.
function traceAgain(event, failureTags) {
  const { message, tags, "@timestamp": timestamp, "@metadata": metadata, ...fields } = event;
  const otherTags = [tags ?? []].flat().filter((tag) => !failureTags.includes(tag));
  const isLine = typeof message === "string" && inspected.inputs === 1 && Object.keys(fields).length + otherTags.length === 0;
  byId("line").value = isLine ? message : JSON.stringify({ ...event, tags: otherTags.length ? otherTags : undefined });
  byId("json").checked = !isLine;
  traceLine();
}

async function traceLine() {
  await fill("steps", async ({ pipeline }) => {
    const { steps, results, stopped } = await fetchTrace(pipeline, byId("line").value, byId("json").checked);
    return [
      element("ol", {}, (steps ?? []).map(traceStep)),
      stopped && notice("warning", stopped),
      ...results?.length ? results.map(traceResult) : [!stopped && notice("idle", "The event is dropped, and goes to no output.")],
    ];
  });
  byId("steps").scrollIntoView({ block: "nearest" });
}

function stepOutcome({ condition, matched, skipped, failure, dropped, added, changes }) {
  if (failure) return badge("warning", "failed");
  if (condition) return matched ? badge("ok", "true") : badge("idle", "false");
  if (skipped) return badge("idle", "skipped");
  if (dropped) return badge("warning", "dropped");
  if (added) return badge("ok", `added ${count(added, "event")}`);
  return changes?.length ? badge("ok", "changed") : badge("idle", "no change");
}

function stepName(step) {
  if (step.condition) return [step.else ? "else if " : "if ", element("code", {}, step.condition)];
  return step.else ? "else" : element("b", {}, step.filter);
}

function traceStep(step) {
  const item = element("li", {},
    element("div", "row",
      element("span", "name", stepName(step)),
      step.event && soft(`event ${step.event}`), (step.condition || step.filter) && stepOutcome(step)),
    step.note && facts(step.note),
    step.failure && reasonText(step.failure),
    step.skipped && facts(step.skipped),
    (step.changes ?? []).map(fieldChange));
  item.style.marginLeft = `${16 * Math.min(step.depth, 8)}px`;
  return item;
}

function fieldChange({ field, before, after }) {
  if (!before) return element("div", "change ok", `+ ${field}: ${after}`);
  if (!after) return element("div", "change stuck", `− ${field}: ${before}`);
  return element("div", "change", `~ ${field}: ${before} → ${after}`);
}

function traceResult({ event, outputs }) {
  return element("div", "result",
    element("h3", {}, outputs?.length ? `Result, which would go to ${outputs.join(", ")}` : "Result, which no output's condition matches"),
    eventText(event));
}

