// Attachments: reading them, and showing them.

import { element, icon, iconButton } from "./dom.js";

// Base64 adds a third, and the server takes a body of 64 MiB.
const MOST_MEGABYTES = 45;

/** A file part, unless the file is too large beside those that are `attached`. */
export async function readFile(file, attached) {
  const taken = attached.reduce((sum, part) => sum + (part.url?.length ?? 0) * 0.75, 0);
  if (taken + file.size > MOST_MEGABYTES * 2 ** 20) {
    throw new Error(`${file.name} is too large. A message can carry ${MOST_MEGABYTES} MB.`);
  }
  try {
    const mediaType =
      file.type || ((await isText(file)) ? "text/plain" : "application/octet-stream");
    const url = await dataUrl(file.slice(0, file.size, mediaType));
    return { type: "file", filename: file.name, mediaType, url };
  } catch {
    throw new Error(`${file.name} could not be read.`);
  }
}

/** Browsers know no type for most source files. */
async function isText(file) {
  const start = await file.slice(0, 4096).text();
  return !/[\0\ufffd]/.test(start.slice(0, -1));
}

function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = reject;
    reader.readAsDataURL(blob);
  });
}

/** A file in a message. One that is on another host is a link, and is never fetched. */
export function fileView(part) {
  if (!part.url) return chip("span", part);
  if (!part.url.startsWith("data:")) return chip("a", part, webLink(part.url));
  const download = { href: part.url, download: nameOf(part) };
  if (!isPicture(part)) return chip("a", part, download);
  return element(
    "a",
    { class: "picture", ...download },
    element("img", { src: part.url, alt: nameOf(part) }),
  );
}

export function removableFile(part, remove) {
  const made = chip("span", part);
  made.append(iconButton("close", `Remove ${nameOf(part)}`, remove));
  return made;
}

export function webLink(url) {
  return /^https?:\/\//i.test(url)
    ? { href: url, target: "_blank", rel: "noopener noreferrer" }
    : {};
}

const nameOf = (part) => part.filename ?? "Attachment";
const isPicture = (part) => /^data:image\/(png|jpeg|gif|webp|avif);/.test(part.url);

function chip(tag, part, attributes = {}) {
  return element(
    tag,
    { class: part.url ? "chip" : "chip lost", ...attributes },
    isPicture(part) ? element("img", { src: part.url, alt: "" }) : icon("file"),
    element("bdi", { class: "clipped" }, nameOf(part)),
    !part.url && element("small", {}, "Attach again"),
  );
}
