// Makes and updates elements. Text only ever enters the page as text nodes and attribute values.

const shapes = new Set(["svg", "rect", "line", "polyline", "polygon"]);

function element(tag, attributes, ...children) {
  const made = shapes.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    made.setAttribute(name, value);
  }
  made.append(...children.flat(2).filter(Boolean));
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

const byId = (id) => document.getElementById(id);
const soft = (text) => element("span", "soft", text);
const badge = (tone, text) => element("span", `badge ${tone}`, text);
const facts = (...list) => element("div", "facts", list.filter(Boolean).join(" · "));

// Shows what a message has between backquotes as code.
const withCode = (text) => text.split(/`([^`]+)`/).map((part, i) => i % 2 ? element("code", {}, part) : part);

