// Talks to the daemon, with the admin token if it needs one.

const requestTimeout = 15000;
// The daemon refuses a header longer than this.
const maxTokenBytes = 12 << 10;

class WrongToken extends Error {}

// A header holds bytes, so the token goes as UTF-8. It returns false for one that no header can carry.
function keepToken(token) {
  const bytes = new TextEncoder().encode(token);
  if (bytes.length > maxTokenBytes || bytes.some((byte) => byte < 32 && byte !== 9 || byte === 127)) return false;
  sessionStorage.setItem("token", String.fromCharCode(...bytes));
  return true;
}

// Returns whether there was one.
function forgetToken() {
  const had = sessionStorage.getItem("token") !== null;
  sessionStorage.removeItem("token");
  return had;
}

// Returns the text of the response. It throws the daemon's message if that is a refusal.
async function request(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    ...options, headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(requestTimeout),
  });
  const headerTooLong = response.status === 431;
  if (response.status === 401 || token && headerTooLong) throw new WrongToken("the admin token is missing or wrong");
  if (response.ok) return response.text();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.message ?? `HTTP status ${response.status}`);
}

// Keeps the digits of events' numbers, where the browser can.
function parseEvents(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && JSON.rawJSON && String(value) !== context.source ? JSON.rawJSON(context.source) : value);
}

const pipelinePath = (pipeline) => `api/v1/pipelines/${encodeURIComponent(pipeline)}`;

async function fetchStatus() {
  return JSON.parse(await request("api/v1/status"));
}

async function fetchFailures(pipeline, filter) {
  return parseEvents(await request(`${pipelinePath(pipeline)}/failures?${new URLSearchParams({ filter })}`)).failures;
}

async function fetchTrace(pipeline, line, json) {
  return parseEvents(await request(`${pipelinePath(pipeline)}/trace?json=${json}`, { method: "POST", body: line }));
}

