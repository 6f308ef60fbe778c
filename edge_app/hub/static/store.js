// The page's copy of the board, and the way back to the devices.
import { h, toast } from "./dom.js";

const SILENT_S = 45; // devices report every ten seconds

export const kinds = await (await fetch("kinds")).json();
export const board = { link: {}, devices: {}, alerts: {}, shelves: {}, offers: {}, pictures: {} };
export const clock = { offset: 0, heard: -Infinity, now: () => Date.now() / 1000 + clock.offset };

export function follow(onChange) {
  const stream = new EventSource("stream");
  stream.onmessage = ({ data }) => {
    const { now, whole, tables } = JSON.parse(data);
    Object.assign(clock, { offset: now - Date.now() / 1000, heard: performance.now() });
    for (const [name, items] of Object.entries(tables)) {
      if (whole) board[name] = {};
      for (const [key, item] of Object.entries(items)) {
        if (item) board[name][key] = item;
        else delete board[name][key];
      }
    }
    onChange();
  };
  stream.onerror = () => {
    clock.heard = -Infinity;
    onChange();
    if (stream.readyState === EventSource.CLOSED) setTimeout(follow, 3000, onChange);
  };
}

export const deviceOf = (key) => key.split("/").slice(0, 2).join("/");
export const nameOf = (key) => key.split("/").slice(board.link.broker?.store ? 1 : 0, 2).join(" · ");
export const isWatching = (device) => Boolean(device?.online) && clock.now() - device.heard < SILENT_S;

export function picture(key, alt, version = board.pictures[key]?.version) {
  return version !== undefined && h("img", { alt, src: `picture?${new URLSearchParams({ key, version })}` });
}

export async function command(key, name, fields) {
  try {
    const response = await fetch(`commands/${name}?${new URLSearchParams({ device: deviceOf(key) })}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(fields),
    });
    return await response.json();
  } catch {
    return { ok: false, error: "the dashboard cannot be reached" };
  }
}

export function action(label, key, name, fields, style = "") {
  async function click({ currentTarget: button }) {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    const reply = await command(key, name, typeof fields === "function" ? fields() : fields);
    button.ariaBusy = null;
    if (!reply.ok) toast(`Not done: ${reply.error}`);
  }
  return h(`button.${style}`, { click }, label);
}
