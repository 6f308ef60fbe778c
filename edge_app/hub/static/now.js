// For staff: what needs doing, most urgent first.
import { age, byId, capital, h, plural, showList } from "./dom.js";
import { action, board, deviceOf, isWatching, nameOf, picture } from "./store.js";

const ORDER = ["hazard", "unwatched", "blind", "moved", "replan"];
const TITLES = { blind: "Camera cannot see", moved: "Camera was moved", replan: "Bay was re-planned", gap: "Empty shelf" };
const DATE_ORDER = ["expired", "differs", "unreadable", "expiring"];

export function title({ type, subject }) {
  if (type === "hazard") return `${capital(subject || "hazard")} on the floor`;
  if (type === "gap" || type === "expiry") return capital(subject || TITLES[type] || type);
  return (TITLES[type] ?? type) + (subject ? ` (${subject})` : "");
}

function place(key, alert) {
  const position = alert.position && `at ${alert.position.map((value) => value.toFixed(1)).join(", ")} m`;
  return [alert.zone, nameOf(key), alert.camera, position].filter(Boolean).join(" · ");
}

function notes(alert) {
  return [
    alert.acknowledged && h("span.chip.good", {}, "Someone is on it"),
    (alert.stale || !alert.watched) && h("span.chip.warn", {}, "Not being rechecked"),
  ];
}

function buttons(key, alert) {
  const fields = { alert: alert.alert };
  const done = { hazard: "Cleaned up", gap: "Refilled" }[alert.type] ?? "Done";
  return h("div.actions", {},
    !alert.acknowledged && action("I’m on it", key, "acknowledge", fields, "primary"),
    alert.type === "moved" && action("Accept this view", key, "accept_view", { camera: alert.camera }),
    !["moved", "blind"].includes(alert.type) && action(done, key, "resolve", fields),
    ["hazard", "gap", "expiry"].includes(alert.type) && action("False alarm", key, "dismiss", fields),
  );
}

function card(key, alert) {
  if (alert.type === "unwatched") {
    return h("article.card.unwatched", {}, h("div.body", {},
      h("h3", {}, `${nameOf(key)} is not being watched`),
      h("p.quiet", {}, "Its device is offline. Check this aisle on foot, and tell a technician."),
    ));
  }
  return h(`article.card.${alert.type}`, {}, picture(key, title(alert)), h("div.body", {},
    h("h3", {}, title(alert)),
    h("p.quiet", {}, place(key, alert), " · ", age(alert.opened)),
    h("p", {}, notes(alert)),
    buttons(key, alert),
  ));
}

function row(key, alert) {
  const facings = alert.gaps?.[0]?.facings;
  return h(`li.${alert.type}`, {}, picture(key, title(alert)), h("div.grow", {},
    h("strong", {}, title(alert)), " ", notes(alert),
    h("p.quiet", {}, facings ? `${plural(facings, "facing")} · ` : "", place(key, alert), " · ", age(alert.opened)),
  ), buttons(key, alert));
}

export function showNow(live) {
  const devices = Object.entries(board.devices);
  const unwatched = devices.filter(([, device]) => !isWatching(device)).map(([key]) => [key, { type: "unwatched" }]);
  const alerts = Object.entries(board.alerts).map(([key, alert]) => [
    key, { ...alert, watched: isWatching(board.devices[deviceOf(key)]), picture: board.pictures[key] },
  ]);
  const rank = ([, alert]) => ORDER.indexOf(alert.type) * 10 + DATE_ORDER.indexOf(alert.cause) * 2 + Boolean(alert.acknowledged);
  const sorted = [...alerts, ...unwatched].sort((a, b) => rank(a) - rank(b) || Date.parse(a[1].opened) - Date.parse(b[1].opened));
  const of = (...types) => sorted.filter(([, alert]) => types.includes(alert.type));
  showList(byId("urgent"), of(...ORDER), card);
  showList(byId("gaps"), of("gap"), row);
  showList(byId("dates"), of("expiry"), row);

  const hazards = of("hazard").length;
  const unseeing = ([, device]) => Object.values(device.health?.cameras ?? {}).some(({ state }) => state !== "ok");
  const dark = devices.filter((entry) => !isWatching(entry[1]) || unseeing(entry)).length;
  const [tone, text] =
    hazards ? ["bad", `${plural(hazards, "floor hazard")} to clear`]
    : !live ? ["warn", "The state of the floor is not known"]
    : !devices.length ? ["warn", "No device has connected yet"]
    : dark ? ["warn", `No hazards seen, but ${plural(dark, "device")} cannot see`]
    : ["good", "No floor hazards seen"];
  showList(byId("summary"), [["summary", [tone, text, devices.length - dark, devices.length]]], (_, [, , seeing, all]) =>
    h(`div.summary.${tone}`, {}, h("strong", {}, text), all > 0 && h("span", {}, `${seeing} of ${plural(all, "device")} watching`)));
  Object.assign(byId("count"), { textContent: sorted.length, hidden: !sorted.length });
  document.title = `${hazards ? `(${hazards}) ` : ""}aisled`;
}
