// Draws rates and memory.

// Fills the width from the first samples on, and scrolls once the history is full.
function graph(history, top = Math.max(...history, 1) * 1.1) {
  const step = 100 / Math.max(history.length - 1, 1);
  const points = history.map((value, i) => `${(i * step).toFixed(1)},${(20 - 20 * Math.min(value / top, 1)).toFixed(1)}`).join(" ");
  return element("svg", { class: "graph", viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": true },
    element("line", { x2: 100, y1: 20, y2: 20 }),
    history.length > 1 && [element("polygon", { points: `0,20 ${points} 100,20` }), element("polyline", { points })]);
}

function bar(used, max, floor = max, marked = floor < max) {
  const share = (bytes) => `${Math.min(100, 100 * bytes / Math.max(max, 1)).toFixed(1)}%`;
  return element("svg", { class: "bar", role: "img", "aria-label": `${size(used)} of ${size(max)}` },
    element("rect", { class: "borrowed", height: "100%", width: share(used > floor ? used : 0) }),
    element("rect", { class: "own", height: "100%", width: share(Math.min(used, floor)) }),
    marked && element("line", { x1: share(floor), x2: share(floor), y2: "100%" }));
}

