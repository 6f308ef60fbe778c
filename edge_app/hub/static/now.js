// For staff: what needs doing, most urgent first.
import { age, byId, capital, h, plural, showList } from "./dom.js";
import { action, board, deviceOf, isWatching, kinds, nameOf, picture } from "./store.js";

const UNWATCHED = { priority: 10 }; // an offline device is no alert, but is shown among them
const DATE_ORDER = ["expired", "differs", "unreadable", "expiring"];

export function title({ type, subject }) {
  const kind = kinds[type] ?? { title: type, headline: "{title} ({subject})" };
  const words = { title: kind.title, subject };
  return subject ? capital(kind.headline.replace(/{(title|subject)}/g, (_, word) => words[word])) : kind.title;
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
  const button = ({ command, label }) =>
    command === "acknowledge" ? !alert.acknowledged && action(label, key, command, { alert: alert.alert }, "primary")
    : action(label, key, command, command === "accept_view" ? { camera: alert.camera } : { alert: alert.alert });
  return h("div.actions", {}, ...(kinds[alert.type]?.actions ?? []).map(button));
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
  const kindOf = (alert) => kinds[alert.type] ?? UNWATCHED;
  const rank = ([, alert]) => kindOf(alert).priority * 10 + DATE_ORDER.indexOf(alert.cause) * 2 + Boolean(alert.acknowledged);
  const sorted = [...alerts, ...unwatched].sort((a, b) => rank(a) - rank(b) || Date.parse(a[1].opened) - Date.parse(b[1].opened));
  const inList = (name) => sorted.filter(([, alert]) => (kindOf(alert).work_list ?? "urgent") === name);
  showList(byId("urgent"), inList("urgent"), card);
  for (const name of ["gaps", "dates"]) showList(byId(name), inList(name), row);

  const hazards = sorted.filter(([, alert]) => alert.type === "hazard").length;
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
