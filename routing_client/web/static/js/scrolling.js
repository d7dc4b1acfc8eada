// The view follows the end of the conversation, unless the reader has scrolled up.

import { byId } from "./dom.js";

const NEAR_PIXELS = 24;
const [scroller, toLatest] = [byId("scroller"), byId("to-latest")];
let isFollowing = true;
let lastTop = 0;

export function scrollToLatest() {
  isFollowing = toLatest.hidden = true;
  scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

function noticeScrolling() {
  const top = scroller.scrollTop;
  const below = scroller.scrollHeight - scroller.clientHeight - top;
  // Content that shrinks also moves the view up, but leaves it at the very end.
  if (top < lastTop && below > 1) isFollowing = false;
  else if (below <= (top > lastTop ? NEAR_PIXELS : 1)) isFollowing = true;
  lastTop = top;
  toLatest.hidden = isFollowing;
}

const sizes = new ResizeObserver(() => {
  noticeScrolling();
  if (isFollowing) scrollToLatest();
});
sizes.observe(scroller);
sizes.observe(byId("thread"));
scroller.addEventListener("scroll", noticeScrolling);
toLatest.addEventListener("click", () => {
  scrollToLatest();
  scroller.focus();
});
