// A user's message: its text and files, its editor, and why it has no reply.

import { copyButton } from "./clipboard.js";
import { button, element, iconButton, redraw } from "./dom.js";
import { fileView } from "./files.js";
import { filesOf, textOf } from "./messages.js";
import { failure, note, retryButton } from "./notices.js";
import { fitToText, isComposing, submitOnEnter } from "./typing.js";

export class QuestionView {
  #files = element("div", { class: "files" });
  #body = element("div", { class: "question-body" });
  #actions = element("div", { class: "actions" });
  #ending = element("div", { class: "ending" });
  element = element(
    "article",
    { class: "question", "aria-label": "Your message" },
    this.#files,
    this.#body,
    this.#actions,
    this.#ending,
  );
  #chat;
  #message;

  constructor(chat) {
    this.#chat = chat;
  }

  update(message, { isBeingSent }) {
    this.#message = message;
    const [text, files] = [textOf(message), filesOf(message)];
    const edit = this.#chat.draft.edit?.id === message.id ? this.#chat.draft.edit : null;
    const isBusy = Boolean(this.#chat.activity);
    redraw(
      this.#files,
      files.map((file) => file.filename),
      () => files.map(fileView),
    );
    redraw(this.#body, edit ? null : text, () =>
      edit
        ? this.#editor(edit.text)
        : text && element("p", { class: "bubble plain", dir: "auto" }, text),
    );
    if (edit) this.#body.querySelector(".primary").disabled = isBusy;
    redraw(
      this.#actions,
      [Boolean(edit), isBusy, Boolean(text)],
      () =>
        !edit && [
          text && copyButton("Copy", () => textOf(this.#message)),
          iconButton("edit", "Edit", () => this.#startEditing(), { disabled: isBusy }),
        ],
    );
    redraw(this.#ending, [message.metadata, Boolean(edit), edit?.error, isBusy, isBeingSent], () =>
      edit ? edit.error && failure(edit.error) : !isBeingSent && this.#whyUnanswered(isBusy),
    );
  }

  #whyUnanswered(isBusy) {
    const { status, error } = this.#message.metadata;
    const retry = retryButton(() => this.#chat.retry(this.#message), isBusy);
    if (status === "failed") return failure(error, retry);
    if (status === "stopped") return note("Stopped before a reply.", retry);
    if (status !== "unsent") return null;
    const discard = button("Discard", () => this.#chat.discard(this.#message), { kind: "quiet" });
    return failure(error ?? "This message was not sent.", retry, discard);
  }

  #startEditing() {
    const [chat, message] = [this.#chat, this.#message];
    if (message.metadata.status === "unsent") return chat.takeBack(message);
    // There is one editor, so what was typed in another goes to the message box.
    const other = chat.messages.find(({ id }) => id === chat.draft.edit?.id);
    if (other && textOf(other) !== chat.draft.edit.text)
      chat.draft.append(chat.draft.edit.text, []);
    chat.setEdit({ id: message.id, text: textOf(message) });
    const box = this.#body.querySelector("textarea");
    box.focus();
    box.setSelectionRange(box.value.length, box.value.length);
  }

  #editor(text) {
    const chat = this.#chat;
    const cancel = () => {
      chat.setEdit(null);
      this.#actions.lastElementChild.focus();
    };
    const onkeydown = (event) =>
      event.key === "Escape" && !isComposing(event) ? cancel() : submitOnEnter(event);
    const oninput = () => {
      chat.setEdit({ id: this.#message.id, text: box.value });
      fitToText(box);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      if (!chat.activity && (box.value.trim() || filesOf(this.#message).length))
        chat.submitEdit(this.#message);
    };
    const box = element("textarea", {
      rows: 1,
      dir: "auto",
      "aria-label": "Edit your message",
      onkeydown,
      oninput,
    });
    box.value = text;
    requestAnimationFrame(() => fitToText(box));
    return element(
      "form",
      { class: "editor", onsubmit },
      box,
      element(
        "div",
        { class: "buttons" },
        element("small", {}, "What follows this message will be replaced."),
        button("Cancel", cancel),
        element("button", { class: "button primary" }, "Save and send"),
      ),
    );
  }
}
