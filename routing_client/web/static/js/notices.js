// Telling the user something: on the screen, or through a screen reader.

import { button, byId, element, icon } from "./dom.js";

const TOAST_MS = 6000;
let toastTimer;

export function announce(text) {
  byId("announcer").textContent = text;
}

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

export function note(text, ...buttons) {
  return element("p", { class: "note" }, icon("info"), element("span", {}, text), buttons);
}

export function failure(reason, ...buttons) {
  return element(
    "div",
    { class: "failed" },
    element("p", {}, icon("alert"), element("span", {}, reason)),
    element("div", { class: "buttons" }, buttons),
  );
}

export const retryButton = (retry, disabled) =>
  button([icon("redo"), "Retry"], retry, { disabled });
