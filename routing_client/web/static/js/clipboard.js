import { element, fill, icon, iconButton } from "./dom.js";
import { announce, toast } from "./notices.js";

const CONFIRM_MS = 1500;

export function copyButton(label, getText) {
  const made = iconButton("copy", label, async () => {
    if (!(await copy(getText()))) return toast("The browser did not allow copying.");
    announce("Copied.");
    fill(made, icon("check"));
    setTimeout(() => fill(made, icon("copy")), CONFIRM_MS);
  });
  return made;
}

async function copy(text) {
  if (navigator.clipboard)
    return navigator.clipboard.writeText(text).then(
      () => true,
      () => false,
    );
  // A page that is served without TLS can only copy a selection.
  const [focused, field] = [document.activeElement, element("textarea", { class: "unseen" }, text)];
  document.body.appendChild(field).select();
  const isCopied = document.execCommand("copy");
  field.remove();
  focused.focus();
  return isCopied;
}
