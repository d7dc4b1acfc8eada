// The AI SDK's own chat client, with each request going to the other of two workers.
// Run by ai_sdk.py, which scripts the model by what a message says.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const [packages, ...workers] = process.argv.slice(2);
const ai = createRequire(`${packages}/`)("ai");

let requests = 0;
const send = (path, options) => fetch(workers[requests++ % 2] + path, options);
const load = async (id) => (await (await send(`/api/chat/${id}`)).json()).messages;
const textOf = (message) => message.parts.map((p) => (p.type === "text" ? p.text : "")).join("");
const partsIn = (chat, state) => chat.lastMessage.parts.filter((part) => part.state === state);

class Chat extends ai.AbstractChat {
  constructor(id, messages = [], options = {}) {
    const state = {
      status: "ready",
      messages,
      snapshot: structuredClone.bind(globalThis),
      pushMessage: (message) => state.messages.push(structuredClone(message)),
      popMessage: () => state.messages.pop(),
      replaceMessage: (index, message) => (state.messages[index] = structuredClone(message)),
    };
    super({ id, state, transport: new ai.DefaultChatTransport({ fetch: send }), ...options });
  }
}

async function until(isSo) {
  while (!isSo()) await new Promise((resolve) => setTimeout(resolve, 10));
}

/** What the client has built from the streams is what a reload gives, and both are valid. */
async function check(chat, status = "ready") {
  assert.equal(chat.status, status, chat.error);
  const [built, stored] = [JSON.parse(JSON.stringify(chat.messages)), await load(chat.id)];
  for (const messages of [built, stored]) await ai.validateUIMessages({ messages });
  const comparable = (m) => (m.role === "user" ? { ...m, metadata: null } : m);
  assert.deepEqual(built.map(comparable), stored.map(comparable));
  return chat.lastMessage;
}

const scenes = {
  async conversation(chat) {
    const files = [{ type: "file", mediaType: "text/plain", url: "data:text/plain;base64,SGk=" }];
    await chat.sendMessage({ text: "こんにちは 🙂", files });
    assert.equal((await check(chat)).metadata.route, "fast");
    await send(`/api/chat/${chat.id}/route`, { method: "PUT", body: '{"route": "deep"}' });
    await chat.sendMessage({ text: "think" });
    assert.equal((await check(chat)).parts[1].type, "reasoning");
    assert.equal(chat.lastMessage.metadata.route, "deep");
    await chat.regenerate({ body: { route: "fast" } });
    assert.equal((await check(chat)).metadata.route, "fast");
    await chat.regenerate({ messageId: chat.messages[1].id });
    await check(chat);
    await chat.sendMessage({ text: "Edited", messageId: chat.messages[0].id });
    assert.equal(textOf(await check(chat)), "You said Edited");
    assert.equal(chat.messages.length, 2);
  },

  async toolsAndSources(chat) {
    await chat.sendMessage({ text: "look" });
    await check(chat);
    assert.deepEqual(partsIn(chat, "output-available")[0].output, { seen: true });
    assert.equal(partsIn(chat, "output-error").length, 1);
    await chat.regenerate();
    await check(chat);
    await chat.sendMessage({ text: "cite" });
    const types = (await check(chat)).parts.map((part) => part.type);
    assert.deepEqual(types.slice(-3), ["file", "source-url", "source-document"]);
  },

  async approvalsOneByOne(chat) {
    await chat.sendMessage({ text: "refund" });
    for (const verdict of [{ approved: true }, { approved: false, reason: "Not that one" }]) {
      await check(chat);
      const [{ approval }] = partsIn(chat, "approval-requested");
      await chat.addToolApprovalResponse({ id: approval.id, ...verdict });
      await chat.sendMessage();
    }
    assert.equal(textOf(await check(chat)), "Done");
    assert.equal(partsIn(chat, "output-available").length, 1);
    await chat.regenerate();
    await check(chat);
  },

  async approvalsAfterAReload(first) {
    await first.sendMessage({ text: "refund" });
    const chat = new Chat(first.id, await load(first.id), {
      sendAutomaticallyWhen: ai.lastAssistantMessageIsCompleteWithApprovalResponses,
    });
    for (const { approval } of partsIn(chat, "approval-requested")) {
      await chat.addToolApprovalResponse({ id: approval.id, approved: true });
    }
    await until(() => chat.error || (textOf(chat.lastMessage) && chat.status === "ready"));
    assert.equal(textOf(await check(chat)), "Done");
  },

  async resumeAndStop(chat) {
    chat.sendMessage({ text: "ramble" });
    await reloadAndStop(chat);
  },

  async resumeAfterAnApproval(chat) {
    await chat.sendMessage({ text: "refund and ramble" });
    for (const [n, { approval }] of partsIn(chat, "approval-requested").entries()) {
      await chat.addToolApprovalResponse({ id: approval.id, approved: n === 0 });
    }
    chat.sendMessage();
    await reloadAndStop(chat);
  },

  async errors(chat) {
    await chat.sendMessage({ text: "break off" });
    assert.equal(textOf(await check(chat, "error")), "Half");
    assert.equal(chat.error.message, "The reply broke off. Try again.");
    await chat.regenerate({ body: { route: "deep" } });
    await check(chat);
    await chat.sendMessage({ text: "fail" });
    assert.equal(chat.error.message, (await load(chat.id)).at(-1).metadata.error);
    await chat.regenerate({ body: { route: "deep" } });
    assert.equal(textOf(await check(chat)), "You said fail");
    await chat.sendMessage({ text: "Hi" }, { body: { route: "gone" } });
    assert.match(chat.error.message, /^This model is not available/);
    await chat.regenerate();
    await check(chat);
  },
};

async function reloadAndStop(left) {
  await until(() => left.lastMessage && textOf(left.lastMessage) === "On and on");
  await left.stop();
  const reload = async () => new Chat(left.id, await load(left.id));
  const tabs = [await reload(), await reload()];
  // One joins at the worker that runs the turn, and one at the other.
  const resumed = tabs.map((tab) => tab.resumeStream());
  await until(() => tabs.every((tab) => textOf(tab.lastMessage) === "On and on"));
  await send(`/api/chat/${left.id}/stop`, { method: "POST" });
  await Promise.all(resumed);
  for (const tab of tabs) {
    await tab.resumeStream();
    assert.equal((await check(tab)).metadata.status, "stopped");
  }
}

for (const [name, scene] of Object.entries(scenes)) {
  console.log(name);
  await scene(new Chat(name));
}
