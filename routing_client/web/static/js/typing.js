// How a box for a message behaves.

/** There, Enter makes a new line, and focus would raise a keyboard over the chat. */
export const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/** Safari ends a composition before its last key, which it marks with this code. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
  if (isTouchScreen() && !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

export function fitToText(box) {
  // Its parent keeps its height meanwhile, or the conversation would scroll.
  const holder = box.parentElement;
  holder.style.minHeight = `${holder.offsetHeight}px`;
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
  holder.style.minHeight = "";
}
