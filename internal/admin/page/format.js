// Spells numbers for people.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const twoDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const whole = (n) => n.toLocaleString("en");
const count = (n, thing) => `${whole(n)} ${thing}${n === 1 ? "" : "s"}`;

// From 1% on it rounds down, as the daemon's warnings do, so that only all is 100%.
function percent(part, all) {
  const share = Math.min(100, 100 * part / Math.max(all, 1));
  return `${share < 1 ? twoDigits.format(share) : Math.floor(share)}%`;
}

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function span(seconds) {
  const s = Math.floor(seconds);
  if (seconds < 1e-3) return `${twoDigits.format(seconds * 1e6)} µs`;
  if (s < 1) return `${twoDigits.format(seconds * 1e3)} ms`;
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min ${s % 60} s`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor(s % 3600 / 60)} min`;
  return `${Math.floor(s / 86400)} d ${Math.floor(s % 86400 / 3600)} h`;
}

// Both times are the daemon's, whose clock need not agree with the browser's.
function ago(time, now) {
  const seconds = (Date.parse(now) - Date.parse(time)) / 1000;
  return seconds < 1 ? "just now" : `${span(seconds)} ago`;
}

function rate(history) {
  const perSecond = history.at(-1);
  if (perSecond === undefined) return "–";
  return perSecond < 10 ? twoDigits.format(perSecond) : compact.format(perSecond);
}

