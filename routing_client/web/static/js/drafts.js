// What a user has typed and the server does not have yet. It is kept in this browser.

const APP = `routing-client ${location.pathname} `;
let prefix;

/** Erase what other users of this browser have left, and keep drafts for this one. */
export function keepDraftsFor(user) {
  prefix = `${APP}${JSON.stringify(user)} `;
  withStorage((storage) => {
    const isForeign = (key) => key.startsWith(APP) && !key.startsWith(prefix);
    for (const key of Object.keys(storage).filter(isForeign)) storage.removeItem(key);
  });
}

export class Draft {
  text = "";
  /** File parts. After a reload they have a name but no `url`, as storage is too small for that. */
  files = [];
  /** Questions that were sent but not stored. Each has its `chatId`, and its `position` there. */
  unsent = [];
  /** The `id` and new `text` of the question that is being edited. */
  edit = null;
  /** The model chosen for a chat that has not begun. */
  route = null;
  #key;

  /** Without an id, this is the draft of the chat that has not begun. */
  constructor(chatId = "") {
    this.#key = prefix + chatId;
    Object.assign(this, this.#read());
  }

  change(fields) {
    Object.assign(this, fields);
    // Another tab may have written the other fields since.
    const kept = { ...this.#read(), ...fields };
    const isEmpty = Object.values(kept).every((value) => !value || value.length === 0);
    const json = JSON.stringify(kept, (name, value) => (name === "url" ? undefined : value));
    if (isEmpty) this.erase();
    else withStorage((storage) => storage.setItem(this.#key, json));
  }

  append(text, files) {
    const texts = [this.text, text].filter(Boolean);
    this.change({ text: texts.join("\n\n"), files: [...this.files, ...files] });
  }

  moveTo(chatId) {
    this.erase();
    this.#key = prefix + chatId;
    this.change({ ...this, route: null });
  }

  erase() {
    withStorage((storage) => storage.removeItem(this.#key));
  }

  #read() {
    return withStorage((storage) => JSON.parse(storage.getItem(this.#key)));
  }
}

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // Storage is full or forbidden, so drafts last only as long as the page.
  }
}
