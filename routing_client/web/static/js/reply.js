// A reply: who gave it, its parts, how it ended, and what can be done with it.

import { copyButton } from "./clipboard.js";
import { arrange, element, iconButton, redraw } from "./dom.js";
import { OPENS_MENU } from "./menu.js";
import { textOf } from "./messages.js";
import { hasSeveralModels, modelLabel, toggleRegenerateMenu } from "./models.js";
import { failure, note, retryButton, toast } from "./notices.js";
import { partView } from "./parts.js";

const BY_FINISH_REASON = {
  length: "This reply was cut off by the token limit.",
  content_filter: "This reply was cut off by the model's safety filter.",
};
const THUMBS = [
  { value: 1, icon: "thumb-up", label: "Good reply" },
  { value: 0, icon: "thumb-down", label: "Bad reply" },
];

export class ReplyView {
  #head = element("div", { class: "reply-head" });
  #body = element("div", { class: "parts" });
  #ending = element("div", { class: "ending" });
  #actions = element("div", { class: "actions" });
  element = element(
    "article",
    { class: "reply", "aria-label": "Reply" },
    this.#head,
    this.#body,
    this.#ending,
    this.#actions,
  );
  #partViews = new Map();
  #thumbs = THUMBS.map(({ value, icon, label }) =>
    iconButton(icon, label, () => this.#score(value)),
  );
  #chat;
  #message;

  constructor(chat) {
    this.#chat = chat;
  }

  update(message, { isLast, earlierRoute }) {
    this.#message = message;
    const { metadata } = message;
    const { route, model, leftOut = [] } = metadata;
    const isBusy = Boolean(this.#chat.activity);
    const isLive = isBusy && metadata.status === "running";
    const isSwitch = Boolean(route && earlierRoute && route !== earlierRoute);
    redraw(this.#head, [route, model, leftOut, isSwitch, earlierRoute], () => [
      route && element("h2", {}, modelLabel(route, model)),
      isSwitch &&
        element("span", { class: "switched" }, "Switched from ", element("bdi", {}, earlierRoute)),
      leftOut.length > 0 && note(leftOut.join(" ")),
    ]);
    this.#drawParts({
      isLive,
      isBusy,
      decide: (call, approved) => this.#chat.decide(call, approved),
    });
    redraw(
      this.#ending,
      [metadata, isLast && !isBusy],
      () => !isLive && this.#howItEnded(isLast && !isBusy),
    );
    const [canCopy, canRegenerate] = [!isLive && textOf(message) !== "", isLast && !isBusy];
    const canScore = Boolean(metadata.turnId) && ["completed", "stopped"].includes(metadata.status);
    this.#thumbs.forEach((thumb, index) =>
      thumb.setAttribute("aria-pressed", metadata.score === THUMBS[index].value),
    );
    redraw(this.#actions, [canCopy, canScore, canRegenerate], () => [
      canCopy && copyButton("Copy", () => textOf(this.#message)),
      canScore && this.#thumbs,
      canRegenerate && this.#regenerateButtons(),
    ]);
  }

  #score(value) {
    const saved = this.#chat.toggleScore(this.#message.metadata.turnId, value);
    saved.catch((error) => toast(error.message));
  }

  #drawParts(context) {
    const parts = this.#message.parts.filter((part) => part.type !== "step-start");
    const views = parts.map((part, index) => {
      const key = `${index} ${part.type}`;
      if (!this.#partViews.has(key)) this.#partViews.set(key, partView(part));
      this.#partViews.get(key).update(part, context);
      return this.#partViews.get(key).element;
    });
    arrange(this.#body, views);
  }

  #howItEnded(canRetry) {
    const { status, error, finishReason } = this.#message.metadata;
    if (status === "failed")
      return failure(error, canRetry && retryButton(() => this.#chat.regenerate()));
    if (status === "stopped") return note("This reply was stopped.");
    if (BY_FINISH_REASON[finishReason]) return note(BY_FINISH_REASON[finishReason]);
    return (
      status === "completed" &&
      !this.#body.children.length &&
      note("The model gave an empty reply.")
    );
  }

  #regenerateButtons() {
    const regenerate = (route) => this.#chat.regenerate(route);
    const choose = ({ currentTarget }) => toggleRegenerateMenu(currentTarget, regenerate);
    return element(
      "span",
      { class: "split" },
      iconButton("redo", "Regenerate", () => regenerate()),
      hasSeveralModels() &&
        iconButton("chevron", "Regenerate with another model", choose, OPENS_MENU),
    );
  }
}
