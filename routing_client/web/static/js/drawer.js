// On a narrow screen, the list of chats slides over the conversation.

import { byId } from "./dom.js";

const main = document.querySelector("main");

function setOpen(isOpen) {
  if (main.inert === isOpen) return;
  main.inert = isOpen;
  document.body.classList.toggle("drawer-open", isOpen);
  byId("open-sidebar").setAttribute("aria-expanded", String(isOpen));
  byId(isOpen ? "close-sidebar" : "open-sidebar").focus();
}

export const closeDrawer = () => setOpen(false);

byId("open-sidebar").addEventListener("click", () => setOpen(true));
byId("close-sidebar").addEventListener("click", closeDrawer);
byId("scrim").addEventListener("click", closeDrawer);
matchMedia("(width < 48rem)").addEventListener("change", closeDrawer);
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && !document.querySelector("dialog[open]")) closeDrawer();
});
