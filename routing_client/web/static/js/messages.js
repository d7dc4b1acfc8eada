// The AI SDK's UI messages as data: making them, reading them, and building one from a stream.

/** `crypto.randomUUID` is missing from pages that are served without TLS. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function question(text, files, id = newId()) {
  return { id, role: "user", parts: [...files, { type: "text", text }], metadata: {} };
}

export const filesOf = (message) => message.parts.filter((part) => part.type === "file");

export function textOf(message) {
  const texts = message.parts.filter((part) => part.type === "text");
  return texts.map((part) => part.text).join("\n\n");
}

export const awaitsVerdict = (message) =>
  message.parts.some((part) => part.state === "approval-requested");

export function applyChunk(reply, { type, ...chunk }) {
  const { parts } = reply;
  const call = parts.findLast((part) => part.toolCallId && part.toolCallId === chunk.toolCallId);
  switch (type) {
    case "text-start":
    case "reasoning-start":
      parts.push({ type: type.replace("-start", ""), text: "", state: "streaming" });
      break;
    case "text-delta":
    case "reasoning-delta":
      parts.at(-1).text += chunk.delta;
      break;
    case "text-end":
    case "reasoning-end":
      parts.at(-1).state = "done";
      break;
    case "tool-input-available":
      parts.push({ type: `tool-${chunk.toolName}`, state: "input-available", ...chunk });
      break;
    case "tool-approval-request":
      Object.assign(call, { state: "approval-requested", approval: { id: chunk.approvalId } });
      break;
    case "tool-output-available":
    case "tool-output-error":
    case "tool-output-denied":
      Object.assign(call, { state: type.replace("tool-", ""), ...chunk });
      break;
    case "file":
    case "source-url":
    case "source-document":
      parts.push({ type, ...chunk });
      break;
    case "message-metadata":
    case "finish":
      Object.assign(reply.metadata, chunk.messageMetadata);
  }
}
