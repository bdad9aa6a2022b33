// Works out rates from one status to the next, and keeps their history.

const historyLength = 60;
// Below this many events a second, one poll sees too few. The daemon's average of the last minute is shown then.
const slowRate = 5;

const moving = (history) => history.slice(-5).some((value) => value > 0);

function currentRate(part, earlier, seconds) {
  const polled = Math.max(0, part.events - earlier.events) / seconds;
  const recent = part.recent_events_per_second;
  return recent > 0 && recent < slowRate && polled < 2 * slowRate ? recent : polled;
}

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
        part.history = old && seconds > 0 ? extended(old.history, currentRate(part, old, seconds)) : [];
        total += part.history.at(-1) ?? 0;
      }
    }
    return total;
  };
  const received = follow("inputs");
  const delivered = follow("outputs");
  const memory = status.memory.resident_bytes ?? status.budgets.reduce((sum, b) => sum + b.used_bytes, 0);
  status.history = {
    received: before ? extended(before.history.received, received) : [],
    delivered: before ? extended(before.history.delivered, delivered) : [],
    memory: extended(before?.history.memory ?? [], memory),
  };
}

