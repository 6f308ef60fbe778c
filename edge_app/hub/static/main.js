import { showDevices } from "./devices.js";
import { byId, duration } from "./dom.js";
import { showHistory } from "./history.js";
import { showNow } from "./now.js";
import { showShelves } from "./shelves.js";
import { board, clock, follow } from "./store.js";

const VIEWS = { now: () => {}, shelves: showShelves, history: () => {}, devices: showDevices };
const SILENT_MS = 10000; // the server speaks at least every three seconds
const current = () => (Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "now");

function show() {
  const { connected, cause, store } = board.link.broker ?? {};
  const warning =
    performance.now() - clock.heard > SILENT_MS ? "This page has lost the dashboard. What it shows may be out of date."
    : !connected ? `The dashboard has no connection to the broker${cause ? ` (${cause})` : ""}. What it shows may be out of date.`
    : "";
  if (byId("warning").textContent !== warning) Object.assign(byId("warning"), { textContent: warning, hidden: !warning });
  Object.assign(byId("link"), { textContent: warning ? "Disconnected" : "Live", className: `chip ${warning ? "bad" : "good"}` });
  document.body.classList.toggle("stale", Boolean(warning));
  byId("store").textContent = store ?? "aisled";
  showNow(!warning);
  VIEWS[current()]();
  for (const time of document.querySelectorAll("time.age")) {
    const text = `${duration(clock.now() - Date.parse(time.dateTime) / 1000)} ago`;
    if (time.textContent !== text) time.textContent = text;
  }
}

function navigate() {
  for (const name of Object.keys(VIEWS)) {
    byId(`view-${name}`).hidden = name !== current();
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === current() ? "page" : null;
  }
  if (current() === "history") showHistory();
}

addEventListener("hashchange", () => (navigate(), show()));
byId("search").addEventListener("input", show);
byId("days").addEventListener("change", showHistory);
navigate();
follow(show);
setInterval(show, 2000);
setInterval(() => current() === "history" && showHistory(), 5000);
