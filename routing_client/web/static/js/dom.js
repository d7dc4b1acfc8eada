// Building elements. A string among the children is always text, never markup.

export const byId = (id) => document.getElementById(id);

/** An element. An attribute such as `onclick` is a listener, and empty values are left out. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value || value === "") made.setAttribute(name, value === true ? "" : value);
  }
  fill(made, children);
  return made;
}

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "use")).setAttribute("href", `#icon-${name}`);
  return svg;
}

export function button(label, onclick, { kind = "", ...attributes } = {}) {
  return element(
    "button",
    { type: "button", class: `button ${kind}`, onclick, ...attributes },
    label,
  );
}

export function iconButton(name, label, onclick, attributes = {}) {
  const named = { "aria-label": label, title: label, ...attributes };
  return element("button", { type: "button", class: "icon-button", onclick, ...named }, icon(name));
}

const drawnFrom = new WeakMap();

/** Fill `parent` anew only if `state` has changed, so that focus and selection survive a stream. */
export function redraw(parent, state, build) {
  const key = JSON.stringify(state);
  if (drawnFrom.get(parent) === key) return;
  drawnFrom.set(parent, key);
  fill(parent, build());
}

/** Give `parent` these children, and leave alone those that are in place. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child)
      parent.insertBefore(child, parent.children[index] ?? null);
  });
}
