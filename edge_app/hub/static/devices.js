// For technicians: devices, their cameras, and the packs that wait for a name.
import { byId, duration, h, showList } from "./dom.js";
import { editAreas } from "./editor.js";
import { action, board, isWatching, nameOf, picture } from "./store.js";

function camera(key, name, report, watching) {
  const rates = Object.entries(report.rates).map(([task, rate]) => `${task} ${rate.toFixed(1)}/s`).join(", ");
  const good = report.state === "ok" && !report.moved && !report.error && !report.light;
  return h("li", {}, h("div.grow", {},
    h("strong", {}, name), " ", watching && h(`span.chip.${good ? "good" : "warn"}`, {}, report.moved ? "moved" : report.light ?? report.state),
    h("p.quiet", {}, report.error ?? report.warning ?? rates),
  ), watching && h("button", { click: () => editAreas(key, name) }, "View and zones"));
}

function device(key, { health, watching }) {
  const facts = health && [
    ["Up for", duration(health.uptime_s)],
    ["Temperature", health.temperature_c === null ? "not reported" : `${health.temperature_c.toFixed(0)} °C`],
    ["Runs on", health.accelerator === "cpu" ? "CPU" : "Edge TPU"],
    ["Expert", health.expert?.state ?? "not used"],
    ["Bundle", health.bundle.version ? `${health.bundle.version}${health.bundle.on_trial ? " (on trial)" : ""}` : "as installed"],
    ["Version", health.versions.aisled],
    ["Events waiting", health.queue_depth],
  ];
  const problems = health && [
    ...health.problems,
    health.expert?.state === "missing" && health.expert.reason,
    health.bundle.failed && `bundle ${health.bundle.failed}: ${health.bundle.error}`,
    !health.clock_synced && "the clock is not synchronised",
  ].filter(Boolean);
  return h(`article.card.${watching ? "" : "unwatched"}`, {}, h("div.body", {},
    h("h3", {}, nameOf(key), " ", h(`span.chip.${watching ? "good" : "bad"}`, {}, watching ? "online" : "offline")),
    health && problems.map((problem) => h("p.problem", {}, problem)),
    health && h("table", {}, facts.map(([label, value]) => h("tr", {}, h("td.quiet", {}, label), h("td.number", {}, value)))),
    health && h("ul.list.plain", {}, Object.entries(health.cameras).map(([name, report]) => camera(key, name, report, watching))),
  ));
}

function offer(key, item) {
  const sku = h("input", { value: item.sku ?? "", maxlength: 200 });
  const name = h("input", { maxlength: 200 });
  const fields = () => ({ offer: item.offer, sku: sku.value.trim(), name: name.value.trim() || null, gtin: item.gtin });
  return h("article.card.offer", {}, picture(key, "The unknown pack"), h("div.body", {},
    h("p.quiet", {}, `${nameOf(key)} · ${item.camera}`, item.gtin && ` · barcode ${item.gtin}`),
    item.candidates.length > 0 && h("p.quiet", {}, `Most like ${item.candidates.slice(0, 3).join(", ")}`),
    h("label", {}, "SKU ", sku), h("label", {}, "Name ", name),
    h("div.actions", {}, action("Accept", key, "accept_offer", fields, "primary"), action("Reject", key, "reject_offer", { offer: item.offer })),
  ));
}

export function showDevices() {
  const devices = Object.entries(board.devices).map(([key, one]) => [key, { health: one.health, watching: isWatching(one) }]);
  devices.sort((a, b) => a[1].watching - b[1].watching || a[0].localeCompare(b[0], undefined, { numeric: true }));
  showList(byId("device-list"), devices, device);
  showList(byId("offers"), Object.entries(board.offers).map(([key, item]) => [key, { ...item, picture: board.pictures[key] }]), offer);
}
