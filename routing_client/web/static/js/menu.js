// The one pop-up menu: of models, or of what to do with a chat.

import { byId, element, fill, icon } from "./dom.js";

const GAP = 6;
const menu = byId("menu");
let opener = null;

/** Each item has `content` and `choose`, and `isChecked` if it is one of several choices. */
export function toggleMenu(button, label, items) {
  if (opener === button) return close();
  close();
  opener = button;
  opener.setAttribute("aria-expanded", "true");
  menu.setAttribute("aria-label", label);
  fill(menu, items.map(menuItem));
  menu.showPopover();
  place(button.getBoundingClientRect());
  (menu.querySelector("[aria-checked=true]") ?? menu.firstElementChild).focus();
}

export const OPENS_MENU = { "aria-haspopup": "menu", "aria-expanded": "false" };

function menuItem({ content, choose, isChecked }) {
  const kind =
    isChecked === undefined
      ? { role: "menuitem" }
      : { role: "menuitemradio", "aria-checked": String(isChecked) };
  const onclick = () => {
    close();
    choose();
  };
  return element(
    "button",
    { class: "row", tabindex: "-1", onclick, ...kind },
    content,
    isChecked && icon("check"),
  );
}

function place(anchor) {
  const { offsetWidth: width, offsetHeight: height } = menu;
  const fitsBelow = anchor.bottom + height + 2 * GAP <= innerHeight;
  const top = fitsBelow ? anchor.bottom + GAP : anchor.top - height - GAP;
  menu.style.top = `${Math.max(GAP, top)}px`;
  menu.style.left = `${Math.max(GAP, Math.min(anchor.left, innerWidth - width - GAP))}px`;
}

function close() {
  if (!opener) return;
  menu.hidePopover();
  opener.setAttribute("aria-expanded", "false");
  opener.focus({ preventScroll: true });
  opener = null;
}

menu.addEventListener("keydown", (event) => {
  const items = [...menu.children];
  const index = items.indexOf(document.activeElement);
  const next = { ArrowDown: (index + 1) % items.length, ArrowUp: index - 1, Home: 0, End: -1 }[
    event.key
  ];
  if (next !== undefined) items.at(next).focus();
  else if (event.key === "Escape" || event.key === "Tab") close();
  else return;
  event.preventDefault();
  event.stopPropagation();
});
addEventListener("pointerdown", ({ target }) => {
  if (!menu.contains(target) && !opener?.contains(target)) close();
});
addEventListener("popstate", close);
