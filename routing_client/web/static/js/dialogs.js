// The dialogs that ask before a chat is changed.

import { byId } from "./dom.js";

export function promptRename(title, rename) {
  const field = byId("new-title");
  field.value = title;
  ask(byId("rename"), () => rename(field.value));
  field.select();
}

export function confirmDelete(title, remove) {
  byId("deleted-title").textContent = title;
  ask(byId("delete"), remove);
}

/** The dialog stays open if `act` fails, with what was typed. */
function ask(dialog, act) {
  const reason = dialog.querySelector(".failure");
  reason.textContent = "";
  dialog.querySelector("form").onsubmit = async (event) => {
    event.preventDefault();
    try {
      await act();
      dialog.close();
    } catch (error) {
      reason.textContent = error.message;
    }
  };
  dialog.showModal();
}

for (const closer of document.querySelectorAll("[data-closes]")) {
  closer.addEventListener("click", () => closer.closest("dialog").close());
}
