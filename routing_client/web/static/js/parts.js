// The parts of a reply. Each view has an `element`, and an `update` for when its part has grown.

import { button, element, icon, redraw } from "./dom.js";
import { fileView, webLink } from "./files.js";
import { Markdown } from "./markdown.js";

const TOOL_STATES = {
  "output-available": "Done",
  "output-error": "Failed",
  "output-denied": "Denied",
};

export function partView(part) {
  if (part.type === "text") return textView();
  if (part.type === "reasoning") return reasoningView();
  if (part.type.startsWith("tool-")) return toolView();
  const content = part.type === "file" ? fileView(part) : source(part);
  return { element: element("span", { class: "inline-part" }, content), update() {} };
}

function textView() {
  const markdown = new Markdown();
  return { element: markdown.element, update: (part) => markdown.update(part.text) };
}

function reasoningView() {
  const [label, text] = [element("span"), element("p", { class: "plain", dir: "auto" })];
  const summary = element("summary", {}, label, icon("chevron"));
  return {
    element: element("details", { class: "reasoning" }, summary, text),
    update(part) {
      redraw(label, part.state, () => (part.state === "streaming" ? "Thinking…" : "Reasoning"));
      redraw(text, part.text.length, () => part.text);
    },
  };
}

function toolView() {
  const holder = element("div");
  return {
    element: holder,
    update(part, { isLive, isBusy, decide }) {
      const isAsking = part.state === "approval-requested";
      const state = TOOL_STATES[part.state] ?? (isLive ? "Running…" : "Not finished");
      redraw(holder, [part.toolCallId, isAsking ? isBusy : state], () =>
        isAsking ? approval(part, isBusy, decide) : toolCall(part, state),
      );
    },
  };
}

const toolName = (part) => element("code", {}, part.type.slice("tool-".length));

function toolCall(part, state) {
  return element(
    "details",
    { class: `tool ${part.state}` },
    element(
      "summary",
      {},
      toolName(part),
      " ",
      element("span", { class: "state" }, state),
      icon("chevron"),
    ),
    fields(part.input),
    "output" in part && element("div", { class: "result" }, fields({ Result: part.output })),
  );
}

function approval(part, disabled, decide) {
  return element(
    "div",
    { class: "approval", role: "group", "aria-label": "Request for approval" },
    element("p", {}, "Allow the model to use ", toolName(part), "?"),
    fields(part.input),
    element(
      "div",
      { class: "buttons" },
      button("Approve", () => decide(part, true), { kind: "primary", disabled }),
      button("Deny", () => decide(part, false), { disabled }),
    ),
  );
}

function fields(values) {
  const rows = Object.entries(values ?? {}).map(([name, value]) => [
    element("dt", { dir: "auto" }, name),
    element(
      "dd",
      { dir: "auto" },
      typeof value === "string" ? value : JSON.stringify(value, null, 2),
    ),
  ]);
  return rows.length > 0 && element("dl", {}, rows);
}

function source({ url, title }) {
  const name = element("bdi", { class: "clipped" }, title ?? url.replace(/^https?:\/\//, ""));
  return element(
    url ? "a" : "span",
    { class: "chip source", ...webLink(url) },
    element("small", {}, "Source"),
    name,
  );
}
