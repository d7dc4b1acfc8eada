// Starts the page, and keeps the URL, the list and the chat that is shown in step.

import { api } from "./api.js";
import { Chat } from "./chat.js";
import { ChatList, titleOf, urlOf } from "./chat-list.js";
import { drawComposer, focusComposer } from "./composer.js";
import { byId, fill } from "./dom.js";
import { Draft, keepDraftsFor } from "./drafts.js";
import { closeDrawer } from "./drawer.js";
import { filesOf, textOf } from "./messages.js";
import { drawPicker, setModels } from "./models.js";
import { failure, retryButton, toast } from "./notices.js";
import { drawTranscript } from "./transcript.js";
import { showUsage } from "./usage.js";

const NEW = "";
const chats = new Map(); // By id. They hold their attachments while another chat is shown.
const list = new ChatList({
  onRenamed: (id, title) => chats.get(id)?.setTitle(title),
  onDeleted: forget,
});
let settings;
let current;

async function start() {
  try {
    settings = await api.settings();
  } catch (error) {
    return fill(
      byId("problem"),
      failure(
        error.message,
        retryButton(() => location.reload()),
      ),
    );
  }
  keepDraftsFor(settings.user);
  setModels(settings);
  byId("user").textContent = settings.user;
  byId("avatar").textContent = [...settings.user][0].toUpperCase();
  byId("show-usage").addEventListener("click", showUsage);
  byId("sidebar").addEventListener("click", followLink);
  addEventListener("popstate", showChatOfUrl);
  addEventListener("focus", checkUser);
  document.addEventListener("visibilitychange", catchUpWithOtherTabs);
  showChatOfUrl();
  list.refresh();
}

function chatFor(id) {
  if (chats.has(id)) return chats.get(id);
  const chat = new Chat(id || undefined, settings.defaultRoute);
  chats.set(id, chat);
  chat.addEventListener("change", () => chat === current && draw());
  chat.addEventListener("stored", () => onStored(chat));
  chat.addEventListener("missing", () => onMissing(chat));
  return chat;
}

function showChatOfUrl() {
  current?.close();
  current = chatFor(new URLSearchParams(location.search).get("chat") ?? NEW);
  current.title ??= list.find(current.id)?.title;
  current.open();
  list.markCurrent(current.id);
  draw();
  closeDrawer();
  focusComposer();
}

function draw() {
  byId("title").textContent = document.title = titleOf(current);
  drawPicker(current);
  drawTranscript(current);
  drawComposer(current);
}

function followLink(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.href !== location.href) history.pushState(null, "", link.href);
  showChatOfUrl();
}

async function onStored(chat) {
  if (chats.get(NEW) === chat) {
    chats.delete(NEW);
    chats.set(chat.id, chat);
    if (chat === current) history.replaceState(null, "", urlOf(chat.id));
  }
  list.markCurrent(current.id);
  await list.refresh();
  if (!chat.title) chat.setTitle(list.find(chat.id)?.title);
}

/** What was typed for a chat that is gone moves to a new one. */
function onMissing(chat) {
  const [old, { draft }] = [chat.draft, chatFor(NEW)];
  for (const message of old.unsent) draft.append(textOf(message), filesOf(message));
  draft.append(old.edit?.text, []);
  draft.append(old.text, old.files);
  toast("That chat does not exist, or has been deleted.");
  forget(chat.id);
  list.refresh();
}

function forget(id) {
  new Draft(id).erase();
  chats.delete(id);
  if (current.id !== id) return;
  if (current.isNew) {
    current.draft.erase();
    chats.delete(NEW);
  }
  history.replaceState(null, "", "./");
  showChatOfUrl();
}

/** Another tab may have signed in as somebody else, who must not see or send this user's draft. */
async function checkUser() {
  const now = await api.settings().catch(() => settings);
  if (now.user !== settings.user) location.reload();
}

function catchUpWithOtherTabs() {
  if (document.hidden) return;
  list.refresh();
  if (!current.problem) current.open();
}

start();
