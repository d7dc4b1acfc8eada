// The list of chats: its pages, its search, and each chat's menu.

import { api } from "./api.js";
import { confirmDelete, promptRename } from "./dialogs.js";
import { byId, element, fill, icon, iconButton, redraw } from "./dom.js";
import { OPENS_MENU, toggleMenu } from "./menu.js";
import { retryButton } from "./notices.js";

const SEARCH_DELAY_MS = 150;
const DAY_MS = 86_400_000;

export const titleOf = (chat) => chat.title || "New chat";
export const urlOf = (id) => `?${new URLSearchParams({ chat: id })}`;

export class ChatList {
  #chats = [];
  /** The chats that were listed before the search began. */
  #unsearched = [];
  #next = null;
  #currentId = null;
  #loading = new AbortController();
  #listeners;

  /** `listeners` has `onRenamed(id, title)` and `onDeleted(id)`. */
  constructor(listeners) {
    this.#listeners = listeners;
    let timer;
    byId("search").addEventListener("input", () => {
      clearTimeout(timer);
      this.#loading.abort();
      byId("more-chats").hidden = true;
      timer = setTimeout(() => this.#load([], "", 1), SEARCH_DELAY_MS);
    });
    byId("more-chats").addEventListener("click", () => this.#showMore());
  }

  /** Read again as many chats as are shown, so that the reader keeps their place. */
  refresh() {
    return this.#load([], "", this.#chats.length);
  }

  markCurrent(id) {
    this.#currentId = id;
    for (const link of byId("chats").querySelectorAll("a")) {
      link.ariaCurrent = link.dataset.chat === id ? "page" : null;
    }
  }

  find(id) {
    return this.#chats.find((chat) => chat.id === id);
  }

  async #showMore() {
    const count = this.#chats.length;
    await this.#load(this.#chats, this.#next, count + 1);
    byId("chats").querySelectorAll("a")[count]?.focus();
  }

  async #load(known, after, atLeast) {
    this.#loading.abort();
    const { signal } = (this.#loading = new AbortController());
    const query = byId("search").value.trim();
    const chats = new Map(known.map((chat) => [chat.id, chat]));
    try {
      do {
        const page = await api.list(query, after, signal);
        for (const chat of page.chats) chats.set(chat.id, chat);
        after = page.next;
      } while (after && chats.size < atLeast);
    } catch {
      const retry = retryButton(() => this.refresh());
      if (!signal.aborted) fill(byId("chats-note"), "Your chats could not be loaded.", retry);
      return;
    }
    if (!query) this.#unsearched = [...chats.values()];
    // The server finds whole words, so a half-typed one is looked for in the titles.
    for (const chat of this.#unsearched) {
      if (!chats.has(chat.id) && hasInTitle(chat, query)) chats.set(chat.id, chat);
    }
    this.#chats = [...chats.values()].sort((a, b) => new Date(b.updatedAt) - new Date(a.updatedAt));
    this.#next = after;
    this.#draw();
    fill(
      byId("chats-note"),
      !chats.size && (query ? "No chat has these words." : "Your chats will be listed here."),
    );
  }

  #draw() {
    const list = byId("chats");
    const focused = list.contains(document.activeElement) ? document.activeElement : null;
    const groups = [...Map.groupBy(this.#chats, (chat) => periodOf(chat.updatedAt))];
    redraw(
      list,
      this.#chats.map((chat) => [chat.id, chat.title, periodOf(chat.updatedAt)]),
      () =>
        groups.map(([period, chats]) => [
          element("h2", {}, period),
          element(
            "ul",
            {},
            chats.map((chat) => this.#row(chat)),
          ),
        ]),
    );
    this.markCurrent(this.#currentId);
    byId("more-chats").hidden = !this.#next;
    if (focused && !focused.isConnected) {
      const same = `${focused.tagName}[data-chat="${CSS.escape(focused.dataset.chat)}"]`;
      (list.querySelector(same) ?? byId("new-chat")).focus();
    }
  }

  #row(chat) {
    const [title, named] = [titleOf(chat), { "data-chat": chat.id }];
    const items = [
      { content: [icon("edit"), "Rename"], choose: () => this.#rename(chat) },
      { content: [icon("trash"), "Delete"], choose: () => this.#delete(chat) },
    ];
    const showMenu = ({ currentTarget }) => toggleMenu(currentTarget, title, items);
    return element(
      "li",
      {},
      element(
        "a",
        { class: "row", href: urlOf(chat.id), title, ...named },
        element("bdi", { class: "clipped" }, title),
      ),
      iconButton("more", `Options for ${title}`, showMenu, {
        ...OPENS_MENU,
        ...named,
        title: "Options",
      }),
    );
  }

  #rename(chat) {
    promptRename(chat.title ?? "", async (title) => {
      const renamed = await api.rename(chat.id, title);
      this.#unsearched = this.#unsearched.map((each) => (each.id === chat.id ? renamed : each));
      this.#listeners.onRenamed(chat.id, renamed.title);
      this.refresh();
    });
  }

  #delete(chat) {
    confirmDelete(titleOf(chat), async () => {
      await api.delete(chat.id).catch((error) => {
        if (error.status !== 404) throw error;
      });
      this.#unsearched = this.#unsearched.filter(({ id }) => id !== chat.id);
      this.#listeners.onDeleted(chat.id);
      this.refresh();
    });
  }
}

function hasInTitle({ title }, query) {
  const words = query.toLowerCase().split(/\s+/);
  return words.every((word) => title?.toLowerCase().includes(word));
}

function periodOf(time) {
  const midnight = (date) => date.setHours(0, 0, 0, 0);
  const days = Math.round((midnight(new Date()) - midnight(new Date(time))) / DAY_MS);
  if (days < 2) return days < 1 ? "Today" : "Yesterday";
  return days < 7 ? "Past week" : days < 30 ? "Past month" : "Older";
}
