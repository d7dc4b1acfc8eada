// One chat, and its traffic with the server. It knows nothing of the screen, so a reply can only
// ever reach its own chat. It fires "change", "stored" and "missing".

import { api, ServerError } from "./api.js";
import { Draft } from "./drafts.js";
import { applyChunk, filesOf, newId, question, textOf } from "./messages.js";

const RECONNECT_MS = 1000;

export class Chat extends EventTarget {
  title = null;
  messages = [];
  /** "loading", "sending" until the server has stored the turn, "replying", or null. */
  activity = null;
  isReconnecting = false;
  isStopping = false;
  /** A failure that no message shows: its `reason`, and a function to `retry`. */
  problem = null;
  #isOpen = false;
  #hasChosenRoute;
  #connection = new AbortController();
  #scoreSaved = Promise.resolve();
  #routeSaved = Promise.resolve();

  /** Without an id, it is a chat that has not begun. */
  constructor(id, defaultRoute) {
    super();
    this.isNew = !id;
    this.draft = new Draft(id);
    this.id = id ?? this.draft.unsent[0]?.chatId ?? newId();
    this.route = this.draft.route ?? defaultRoute;
    this.#hasChosenRoute = this.draft.route !== null;
  }

  get isRunning() {
    return this.activity === "sending" || this.activity === "replying";
  }

  /** The stored messages, with the unsent questions in their places. */
  get shown() {
    const shown = [...this.messages];
    for (const each of this.draft.unsent.toReversed()) shown.splice(each.position, 0, each);
    return shown;
  }

  open() {
    this.#isOpen = true;
    if (!this.activity && (!this.isNew || this.draft.unsent.length)) this.#run();
  }

  /** The reply goes on without us. A browser has only a few connections to spend on streams. */
  close() {
    this.#isOpen = false;
    if (this.activity === "sending") return;
    this.#connection.abort();
    this.activity = null;
  }

  send(text, files, id) {
    const asked = question(text, files, id);
    const keep = (error) => {
      const place = { chatId: this.id, position: this.messages.length };
      this.#dropUnsent(asked.id);
      const unsent = { ...asked, ...place, metadata: { status: "unsent", error } };
      this.draft.change({ unsent: [...this.draft.unsent, unsent] });
    };
    keep();
    this.#run({
      body: { trigger: "submit-message", messages: [asked] },
      onRefused: keep,
      onStart: () => {
        this.#dropUnsent(asked.id);
        this.#continueFrom(asked);
      },
    });
  }

  /** Open the editor on a question, keep what is typed there, or with null close it. */
  setEdit(edit) {
    this.draft.change({ edit });
    this.#set({});
  }

  submitEdit(original) {
    const { id, text } = this.draft.edit;
    const asked = question(text, filesOf(original), id);
    this.#run({
      body: { trigger: "submit-message", messageId: id, messages: [asked] },
      onRefused: (error) => this.draft.change({ edit: { id, text, error } }),
      onStart: () => {
        this.draft.change({ edit: null });
        this.#continueFrom(asked);
      },
    });
  }

  /** Answer the last question again, with `route` for this turn only. */
  regenerate(route) {
    const [asked, last] = [this.messages.findLast((m) => m.role === "user"), this.messages.at(-1)];
    const messageId = last === asked ? undefined : last.id;
    this.#run({
      body: {
        trigger: "regenerate-message",
        messageId,
        route,
        messages: [{ ...asked, parts: [] }],
      },
      onStart: () => this.#continueFrom({ ...asked, metadata: {} }),
    });
  }

  retry(message) {
    const isUnsent = message.metadata.status === "unsent";
    if (!isUnsent && message.id === this.messages.at(-1).id) this.regenerate();
    else if (filesOf(message).some((file) => !file.url)) this.takeBack(message);
    // An earlier question is asked anew, since answering it in place would drop what came after.
    else this.send(textOf(message), filesOf(message), isUnsent ? message.id : undefined);
  }

  /** Move an unsent question back to the message box. */
  takeBack(message) {
    this.draft.append(textOf(message), filesOf(message));
    this.discard(message);
  }

  discard(message) {
    this.#dropUnsent(message.id);
    this.#set({});
  }

  decide(call, approved) {
    const { id } = this.messages.at(-1);
    const verdict = { state: "approval-responded", approval: { ...call.approval, approved } };
    const answer = { id, role: "assistant", parts: [{ ...call, ...verdict }] };
    this.#run({
      body: { trigger: "submit-message", messageId: id, messages: [answer] },
      onStart: () => {
        const { parts } = this.messages.at(-1);
        Object.assign(
          parts.find((part) => part.toolCallId === call.toolCallId),
          verdict,
        );
      },
    });
  }

  /** A turn that is not stored yet is stopped as soon as it is. */
  async stop() {
    this.#set({ isStopping: true });
    if (this.activity !== "replying") return;
    await api.stop(this.id).catch((error) => {
      this.#set({
        isStopping: false,
        problem: { reason: error.message, retry: () => this.stop() },
      });
    });
  }

  /** A new chat saves its choice with its first question, so that no empty chat is listed. */
  async setRoute(route) {
    this.#hasChosenRoute = true;
    if (this.isNew) this.draft.change({ route });
    if (!this.isNew || this.isRunning) {
      const saved = this.#routeSaved.then(() => api.setRoute(this.id, route));
      this.#routeSaved = saved.catch(() => {});
      await saved;
    }
    this.#set({ route });
  }

  /** Give a reply the score, or take it back if it has that one. Clicks are saved in order. */
  toggleScore(turnId, value) {
    const find = () =>
      this.messages.find(({ role, metadata }) => role === "assistant" && metadata.turnId === turnId);
    const saved = this.#scoreSaved.then(async () => {
      const score = find()?.metadata.score === value ? null : value;
      await api.score(this.id, turnId, score);
      Object.assign(find()?.metadata ?? {}, { score });
      this.#set({});
    });
    this.#scoreSaved = saved.catch(() => {});
    return saved;
  }

  setTitle(title) {
    this.#set({ title });
  }

  /** Post a turn if there is one, then show what the server has, to the end of any reply. */
  async #run(turn) {
    this.#connection.abort();
    const { signal } = (this.#connection = new AbortController());
    this.#set({ activity: turn ? "sending" : "loading", problem: null, isStopping: false });
    let problem = turn ? await this.#post(turn, signal) : null;
    try {
      const wasStored = this.activity !== "sending";
      const reason = await this.#catchUp(signal);
      if (reason) problem ??= { reason, retry: () => this.regenerate() };
      if (wasStored && this.messages.at(-1)?.metadata.status === "failed") problem = null;
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ServerError)) reportError(error);
      if (error.status === 404 && !this.isNew) this.#fire("missing");
      else if (!this.isNew && (!turn || this.activity === "replying")) {
        problem = { reason: error.message, retry: () => this.#run() };
      }
    }
    this.#set({ activity: null, problem, isReconnecting: false, isStopping: false });
  }

  /** Gives the problem to show, if any. */
  async #post(turn, signal) {
    const retry = () => this.#run(turn);
    let reason;
    try {
      await this.#routeSaved;
      if (this.isNew && this.#hasChosenRoute) await api.setRoute(this.id, this.route);
      const chunks = await api.submit({ id: this.id, ...turn.body }, signal);
      reason = await this.#read(chunks, signal, turn.onStart);
    } catch (error) {
      // Once it has begun, the reply goes on and can be joined again.
      if (signal.aborted || this.activity !== "sending") return null;
      reason = error.message;
    }
    if (signal.aborted) return null;
    if (this.activity !== "sending" || !turn.onRefused) return reason ? { reason, retry } : null;
    turn.onRefused(reason);
    return null;
  }

  /** Gives the reason why a reply that it joined has failed, if one has. */
  async #catchUp(signal) {
    let reason;
    for (let tries = 0; ; tries++) {
      if (tries > 1) await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      try {
        await this.#routeSaved;
        const stored = await api.read(this.id, signal);
        this.#adopt(stored);
        if (!stored.running) return reason;
        this.#set({ activity: "replying" });
        reason = await this.#read(await api.join(this.id, signal), signal, () => {
          if (this.messages.at(-1)?.role === "assistant") this.messages.pop(); // It is replayed.
        });
      } catch (error) {
        const isOutage = error.status === 0 || error.status >= 500;
        if (signal.aborted || !isOutage || this.activity !== "replying") throw error;
        this.#set({ isReconnecting: true });
      }
    }
  }

  /** Build a reply from its stream. Gives the reason if it has failed. */
  async #read(chunks, signal, onStart) {
    let reason;
    for await (const chunk of chunks) {
      if (signal.aborted) break;
      if (chunk.type === "start") this.#start(chunk.messageId, onStart);
      else if (chunk.type === "error") reason = chunk.errorText;
      else applyChunk(this.messages.at(-1), chunk);
      this.#set({});
    }
    if (!signal.aborted && this.activity === "replying") this.activity = "loading";
    return reason;
  }

  #start(id, onStart) {
    onStart();
    if (this.messages.at(-1)?.id === id) this.messages.at(-1).metadata.status = "running";
    else this.messages.push({ id, role: "assistant", parts: [], metadata: { status: "running" } });
    this.activity = "replying";
    this.#markStored();
    if (this.isStopping) this.stop();
    if (!this.#isOpen) this.close();
  }

  #adopt({ title, route, messages }) {
    if (this.isNew && !messages.length) return;
    for (const { id } of messages) this.#dropUnsent(id);
    const { edit } = this.draft;
    if (edit && !messages.some(({ id }) => id === edit.id)) {
      this.draft.append(edit.text, []); // Its question was replaced in another tab.
      this.draft.change({ edit: null });
    }
    Object.assign(this, { title, route, messages, isReconnecting: false });
    if (this.isNew) this.#markStored();
  }

  #markStored() {
    if (this.isNew) this.draft.moveTo(this.id);
    this.isNew = false;
    this.#fire("stored");
  }

  /** Make this question the last message, in place of its older self and all that followed. */
  #continueFrom(asked) {
    const index = this.messages.findIndex(({ id }) => id === asked.id);
    this.messages = [...(index < 0 ? this.messages : this.messages.slice(0, index)), asked];
  }

  #dropUnsent(id) {
    const unsent = this.draft.unsent.filter((message) => message.id !== id);
    if (unsent.length < this.draft.unsent.length) this.draft.change({ unsent });
  }

  #set(fields) {
    Object.assign(this, fields);
    this.#fire("change");
  }

  #fire(type) {
    this.dispatchEvent(new Event(type));
  }
}
