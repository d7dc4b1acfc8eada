// The message box. What is in it belongs to the draft of the chat that is shown.

import { byId, fill } from "./dom.js";
import { readFile, removableFile } from "./files.js";
import { awaitsVerdict } from "./messages.js";
import { toast } from "./notices.js";
import { scrollToLatest } from "./scrolling.js";
import { fitToText, isTouchScreen, submitOnEnter } from "./typing.js";

const [form, box, fileInput] = [byId("composer"), byId("message"), byId("file-input")];
let chat = null;
let drawnFiles = null;
let filesBeingRead = 0;
/** Whether the user has sent the draft while it could not go yet. Until then it stays in the box. */
let isQueued = false;

export function drawComposer(shown) {
  if (shown !== chat) isQueued = false;
  chat = shown;
  if (isQueued && !chat.activity && !filesBeingRead) {
    isQueued = false;
    if (!needsAttention()) return send();
  }
  const { text, files } = chat.draft;
  box.disabled = byId("attach").disabled = false;
  if (box.value !== text) {
    box.value = text;
    fitToText(box);
  }
  if (files !== drawnFiles) fill(byId("attached"), (drawnFiles = files).map(attachedFile));
  const hadFocus = [byId("stop"), byId("send")].includes(document.activeElement);
  byId("stop").hidden = !chat.isRunning;
  byId("send").hidden = chat.isRunning;
  byId("send").disabled = isEmpty() || hasLostFiles();
  if (hadFocus && !form.querySelector(":focus:enabled:not([hidden])")) focusComposer();
  if (byId("hint").textContent !== hint()) byId("hint").textContent = hint();
}

export function focusComposer() {
  if (!isTouchScreen()) box.focus();
}

const isEmpty = () => !chat.draft.text.trim() && !chat.draft.files.length;
const hasLostFiles = () => chat.draft.files.some((file) => !file.url);

/** A queued message must not bury a failure, or deny a tool that the user has not yet seen. */
function needsAttention() {
  const last = chat.shown.at(-1);
  return chat.problem || (last && (last.metadata.error || awaitsVerdict(last)));
}

function hint() {
  if (hasLostFiles()) return "Files are not kept over a reload. Attach them again, or remove them.";
  return isQueued && chat.isRunning ? "This will be sent when the reply ends." : "";
}

function send() {
  if (isEmpty() || hasLostFiles()) return drawComposer(chat);
  isQueued = Boolean(chat.activity || filesBeingRead);
  if (isQueued) return drawComposer(chat);
  const { text, files } = chat.draft;
  chat.draft.change({ text: "", files: [] });
  chat.send(text.trimEnd(), files);
  scrollToLatest();
}

function attachedFile(file) {
  return removableFile(file, () => {
    chat.draft.change({ files: chat.draft.files.filter((other) => other !== file) });
    drawComposer(chat);
    focusComposer();
  });
}

async function attach(files) {
  const { draft } = chat; // The user may have moved on by the time that a file is read.
  filesBeingRead++;
  for (const file of files) {
    try {
      const part = await readFile(file, draft.files);
      const others = draft.files.filter((other) => other.url || other.filename !== part.filename);
      draft.change({ files: [...others, part] });
    } catch (error) {
      isQueued = false;
      toast(error.message);
    }
  }
  filesBeingRead--;
  drawComposer(chat);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});
box.addEventListener("keydown", submitOnEnter);
box.addEventListener("input", () => {
  isQueued = false;
  chat.draft.change({ text: box.value });
  fitToText(box);
  drawComposer(chat);
});
box.addEventListener("paste", (event) => {
  // Office programs put a picture of the text beside the text.
  const { files, types } = event.clipboardData;
  if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  attach([...files]);
});
byId("stop").addEventListener("click", ({ detail: clicks }) => {
  if (clicks < 2) chat.stop(); // The second half of a double click on Send lands here.
});
byId("skip").addEventListener("click", () => box.focus());
byId("attach").addEventListener("click", () => fileInput.click());
fileInput.addEventListener("change", () => {
  attach([...fileInput.files]);
  fileInput.value = "";
  focusComposer();
});
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!chat || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.toggle("dropping", type === "dragover");
    if (type === "drop") attach([...event.dataTransfer.files]);
  });
}
addEventListener("resize", () => fitToText(box));
