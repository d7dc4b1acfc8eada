// The conversation of the chat that is shown.

import { focusComposer } from "./composer.js";
import { arrange, byId, fill } from "./dom.js";
import { awaitsVerdict } from "./messages.js";
import { announce, failure, retryButton } from "./notices.js";
import { QuestionView } from "./question.js";
import { ReplyView } from "./reply.js";
import { scrollToLatest } from "./scrolling.js";

let chat = null;
let views = new Map();
let drawnProblem = null;
let isAwaitingReply = false;

export function drawTranscript(shown) {
  if (shown !== chat) {
    [chat, views, isAwaitingReply] = [shown, new Map(), false];
    announce("");
    fill(byId("messages"));
    scrollToLatest();
  }
  const hadFocus = byId("thread").contains(document.activeElement);
  const messages = chat.shown;
  drawMessages(messages);
  byId("welcome").hidden = Boolean(messages.length || chat.activity || chat.problem);
  drawWorking(messages);
  if (chat.problem !== drawnProblem) {
    drawnProblem = chat.problem;
    fill(
      byId("problem"),
      chat.problem && failure(chat.problem.reason, retryButton(chat.problem.retry)),
    );
  }
  if (hadFocus && document.activeElement === document.body) focusComposer();
  announceProgress(messages.at(-1));
}

function drawMessages(messages) {
  const earlierViews = views;
  const beingSent = chat.activity && chat.draft.unsent.findLast((each) => !each.metadata.error);
  const canBeAnsweredAgain = chat.messages.some(({ role }) => role === "user");
  let earlierRoute = null;
  views = new Map();
  for (const message of messages) {
    const View = message.role === "user" ? QuestionView : ReplyView;
    const key = `${message.role} ${message.id}`;
    const view = earlierViews.get(key) ?? new View(chat);
    const isLast = canBeAnsweredAgain && message === chat.messages.at(-1);
    view.update(message, { isLast, earlierRoute, isBeingSent: message === beingSent });
    views.set(key, view);
    earlierRoute = message.metadata.route ?? earlierRoute;
  }
  arrange(
    byId("messages"),
    [...views.values()].map((view) => view.element),
  );
}

function drawWorking(messages) {
  const isLoading = chat.activity === "loading" && !messages.length;
  byId("working").hidden = !(chat.isRunning || isLoading);
  byId("working-text").textContent = isLoading ? "Loading…" : whatIsGoingOn();
}

function whatIsGoingOn() {
  if (chat.isReconnecting) return "The connection was lost. Reconnecting…";
  return chat.isStopping ? "Stopping…" : "Working…";
}

/** A screen reader hears that a reply has begun and how it ended, and not each of its words. */
function announceProgress(last) {
  if (chat.isRunning && byId("announcer").textContent !== whatIsGoingOn())
    announce(whatIsGoingOn());
  if (isAwaitingReply && !chat.activity) announce(outcome(last));
  isAwaitingReply = chat.isRunning || (isAwaitingReply && Boolean(chat.activity));
}

function outcome(last) {
  const reason = chat.problem?.reason ?? chat.draft.edit?.error ?? last?.metadata.error;
  if (reason || !last) return reason ?? "";
  if (awaitsVerdict(last)) return "The model asks for your approval.";
  return last.metadata.status === "stopped"
    ? "Stopped."
    : `${last.metadata.route ?? "The model"} has replied.`;
}
