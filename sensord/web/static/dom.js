// Text from the daemon is only ever set as text, never parsed as HTML.

export const $ = (id) => document.getElementById(id);

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** `children` are elements or text. Any that is false is left out. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

const shown = new WeakMap();

/** Rebuild `target` only if `value` has changed, so that focus and selection survive. */
export function update(target, value, build) {
  const signature = JSON.stringify(value);
  if (shown.get(target) === signature) return;
  shown.set(target, signature);
  target.replaceChildren(...build(value));
}
