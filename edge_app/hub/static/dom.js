// Everything from MQTT enters the page as a text node or an attribute value, never as markup.

export const byId = (id) => document.getElementById(id);

export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const drawn = ["svg", "rect", "polygon", "polyline", "circle", "title"].includes(tag);
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else if (value !== undefined && value !== null && value !== false) element.setAttribute(key, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

// Show `rows` of [key, data] in order. An unchanged row keeps its element, and with it focus and typed text.
export function showList(parent, rows, draw) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const focusedKey = focused && focused.closest("[data-key]")?.dataset.key;
  const children = rows.map(([key, data]) => {
    const signature = JSON.stringify(data);
    if (old.get(key)?.signature === signature) return old.get(key);
    return Object.assign(draw(key, data), { signature, key });
  });
  const kept = new Set(children);
  for (const child of old.values()) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child.key) child.dataset.key = child.key;
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  if (focused && document.activeElement !== focused) {
    const row = children.find((child) => child.key === focusedKey) ?? children[0];
    const controls = [...(row?.querySelectorAll("button, input") ?? [])];
    (controls.find((control) => control.textContent === focused.textContent) ?? controls[0])?.focus();
  }
}

export function duration(seconds) {
  if (seconds < 60) return `${Math.max(Math.round(seconds), 0)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const age = (time) => h("time.age", { datetime: time });

let toastTimer;
export function toast(text) {
  Object.assign(byId("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), 8000);
}
