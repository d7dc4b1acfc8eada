// Markdown, which the server renders with raw HTML and images off. This is the only place where
// the page takes markup from a string.

import { api } from "./api.js";
import { copyButton } from "./clipboard.js";
import { arrange, element } from "./dom.js";

const PAUSE_MS = 60;
const BATCH_CHARACTERS = 500_000;

const waiting = new Map(); // From a view to its newest text.
let isRendering = false;

export class Markdown {
  element = element("div", { class: "markdown" });
  #text = "";
  #blocks = [];

  /** The text shows plain until it is rendered, and whenever it cannot be. */
  update(text) {
    if (text === this.#text) return;
    this.#text = text;
    if (!this.#blocks.length) this.show(null);
    waiting.set(this, text);
    if (!isRendering) renderWaiting();
  }

  show(html) {
    if (html === null) {
      this.#blocks = [];
      const plain =
        this.element.querySelector(".plain") ?? element("p", { class: "plain", dir: "auto" });
      plain.textContent = this.#text;
      return arrange(this.element, [plain]);
    }
    const template = element("template");
    template.innerHTML = html;
    // The blocks that have not changed stay, so that the reader can select text during a stream.
    this.#blocks = [...template.content.children].map((block, index) => {
      const [source, old] = [block.outerHTML, this.#blocks[index]];
      return old?.source === source ? old : { source, node: decorate(block) };
    });
    arrange(
      this.element,
      this.#blocks.map(({ node }) => node),
    );
  }
}

/** One request at a time, for all the texts that have changed meanwhile. */
async function renderWaiting() {
  isRendering = true;
  await null; // The rest of a chat that is being drawn joins this request.
  while (waiting.size) {
    const batch = takeBatch();
    const rendered = await api.markdown([...batch.values()]).catch(() => []);
    [...batch.keys()].forEach((view, index) => view.show(rendered[index] ?? null));
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  isRendering = false;
}

function takeBatch() {
  const batch = new Map();
  let size = 0;
  for (const [view, text] of waiting) {
    size += text.length;
    if (batch.size && size > BATCH_CHARACTERS) break;
    batch.set(view, text);
    waiting.delete(view);
  }
  return batch;
}

function decorate(block) {
  const holder = element("div", {}, block);
  for (const link of holder.querySelectorAll("a")) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
  for (const table of holder.querySelectorAll("table")) {
    const frame = element("div", { class: "table" });
    table.replaceWith(frame);
    frame.append(table);
  }
  for (const code of holder.querySelectorAll("pre")) {
    const language = code.firstElementChild.className.replace("language-", "");
    const copy = copyButton("Copy code", () => code.textContent);
    const bar = element(
      "div",
      { class: "code-bar" },
      element("span", { class: "clipped" }, language),
      copy,
    );
    const frame = element("div", { class: "code", dir: "ltr" }, bar);
    code.replaceWith(frame);
    frame.append(code);
  }
  holder.firstElementChild.dir ||= "auto";
  return holder.firstElementChild;
}
