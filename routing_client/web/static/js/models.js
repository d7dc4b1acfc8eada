// The models: how one is named on the screen, and the menus that choose one.

import { byId, element, icon, redraw } from "./dom.js";
import { toggleMenu } from "./menu.js";
import { announce, toast } from "./notices.js";

const COLORS = 6;
const AUTOMATIC = { name: null, model: "Chooses a model for you" };
let routes = [];
let hasRouter = false;

export function setModels(settings) {
  routes = settings.routes;
  hasRouter = settings.defaultRoute === null;
}

/** A route's name, with a color of its own so that a switch is seen at a glance. */
export function modelLabel(route, model) {
  const color = routes.findIndex(({ name }) => name === route) % COLORS;
  return element(
    "span",
    { class: "model" },
    element("i", { class: `swatch color-${color}` }),
    element("bdi", { class: "route clipped" }, route ?? "Automatic"),
    model && model !== route && [" ", element("bdi", { class: "model-id clipped" }, model)],
  );
}

export function drawPicker(chat) {
  const picker = byId("picker");
  picker.hidden = false;
  picker.setAttribute("aria-label", `Model: ${chat.route ?? "Automatic"}`);
  redraw(picker, chat.route, () => [modelLabel(chat.route), icon("chevron")]);
  picker.onclick = () => {
    const items = (hasRouter ? [AUTOMATIC, ...routes] : routes).map(({ name, model }) => ({
      content: modelLabel(name, model),
      isChecked: name === chat.route,
      choose: () => switchTo(chat, name),
    }));
    toggleMenu(picker, "Model", items);
  };
}

export function toggleRegenerateMenu(button, regenerate) {
  const items = routes.map(({ name, model }) => ({
    content: modelLabel(name, model),
    choose: () => regenerate(name),
  }));
  toggleMenu(button, "Regenerate with", items);
}

export const hasSeveralModels = () => routes.length > 1;

async function switchTo(chat, route) {
  try {
    await chat.setRoute(route);
    announce(`The model is now ${route ?? "chosen for you"}.`);
  } catch (error) {
    toast(`The model was not changed. ${error.message}`);
  }
}
