// The server's paths. They are relative, because the app may be mounted under a prefix.

const UNREACHABLE = "The server could not be reached. Check your connection, and try again.";

/** Its message can be shown as it is. `status` is 0 if no answer came. */
export class ServerError extends Error {
  constructor(message = UNREACHABLE, status = 0) {
    super(message);
    this.status = status;
  }
}

async function request(method, path, body, signal) {
  const json = body && {
    body: JSON.stringify(body),
    headers: { "content-type": "application/json" },
  };
  const response = await fetch(`api/${path}`, { method, signal, ...json }).catch(unreachable);
  if (response.ok) return response;
  // Our own errors are plain sentences. Anything else is from a proxy.
  const text = await response.text().catch(unreachable);
  const isOurs =
    response.headers.get("content-type")?.startsWith("text/plain") && text.endsWith(".");
  const general = response.status === 413 ? "This message is too large." : UNREACHABLE;
  throw new ServerError(isOurs ? text : general, response.status);
}

function unreachable() {
  throw new ServerError();
}

const json = async (...given) => (await request(...given)).json().catch(unreachable);
const chat = (id) => `chat/${encodeURIComponent(id)}`;

/** The chunks of a UI message stream. */
async function* chunksOf(response) {
  if (response.status === 204) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) throw new ServerError();
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      if (line === "data: [DONE]") return;
      if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
    }
  }
}

export const api = {
  settings: () => json("GET", "settings"),
  usage: () => json("GET", "usage"),
  markdown: async (texts) => (await json("POST", "markdown", { texts })).html,
  list: (q, after, signal) =>
    json("GET", `chats?${new URLSearchParams({ q, after })}`, null, signal),
  read: (id, signal) => json("GET", chat(id), null, signal),
  rename: (id, title) => json("PATCH", chat(id), { title }),
  delete: (id) => request("DELETE", chat(id)),
  setRoute: (id, route) => json("PUT", `${chat(id)}/route`, { route }),
  score: (id, turnId, value) => json("PUT", `${chat(id)}/score`, { turnId, value }),
  stop: (id) => json("POST", `${chat(id)}/stop`),
  submit: async (body, signal) => chunksOf(await request("POST", "chat", body, signal)),
  join: async (id, signal) => chunksOf(await request("GET", `${chat(id)}/stream`, null, signal)),
};
