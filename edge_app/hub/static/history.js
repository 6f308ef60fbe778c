// For managers: how quickly hazards were cleared.
import { byId, duration, h, showList } from "./dom.js";
import { title } from "./now.js";
import { clock, nameOf, picture } from "./store.js";

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

const day = (date) => date.toLocaleDateString(undefined, { day: "numeric", month: "short" });

function chart(cleared, days) {
  const byDay = Map.groupBy(cleared, ([opened]) => day(new Date(opened * 1000)));
  const bars = Array.from({ length: days }, (_, index) => {
    const date = new Date(clock.now() * 1000);
    date.setDate(date.getDate() - days + 1 + index);
    const times = (byDay.get(day(date)) ?? []).map(([opened, closed]) => (closed - opened) / 60);
    return { label: day(date), count: times.length, minutes: times.length ? median(times) : 0 };
  });
  const tallest = Math.max(1, ...bars.map(({ minutes }) => minutes));
  return bars.map(({ label, count, minutes }, index) => {
    const bar = h("div.bar", {}, count > 0 && days <= 30 && h("span", {}, minutes.toFixed(minutes < 10 ? 1 : 0)));
    bar.style.height = `${(minutes / tallest) * 100}%`;
    const text = `${label}: ${count} cleared${count ? `, median ${minutes.toFixed(1)} minutes` : ""}`;
    const labelled = (days - 1 - index) % Math.ceil(days / 5) === 0;
    return h("div.day", { title: text, role: "img", "aria-label": text }, bar, labelled && h("small", {}, label));
  });
}

function row(key, alert) {
  const outcome = alert.closed ? `${alert.reason} after ${duration(alert.closed - alert.opened)}` : "not closed";
  return h("li", {}, alert.picture > 0 && picture(key, "", 0), h("div.grow", {},
    h("strong", {}, title({ type: alert.type, subject: alert.what })),
    h("p.quiet", {}, [new Date(alert.opened * 1000).toLocaleString(), alert.zone, nameOf(key), alert.camera].filter(Boolean).join(" · ")),
  ), !alert.clock_synced && h("span.chip.warn", {}, "Clock not synchronised"), h(`span.chip.${alert.closed ? "good" : "warn"}`, {}, outcome));
}

export async function showHistory() {
  const days = Number(byId("days").value);
  const response = await fetch(`history?days=${days}`).catch(() => null);
  if (!response?.ok) return;
  const { alerts, hazards } = await response.json();
  const cleared = hazards.filter(([, , reason]) => reason === "cleaned" || reason === "resolved");
  const times = cleared.map(([opened, closed]) => closed - opened);
  byId("figures").replaceChildren(...[
    [hazards.length, "floor hazards"],
    [times.length ? duration(median(times)) : "–", "median time to clean up"],
    [times.length ? duration(times.reduce((a, b) => Math.max(a, b))) : "–", "longest"],
    [hazards.filter(([, , reason]) => reason === "dismissed").length, "false alarms"],
  ].map(([value, label]) => h("div.panel", {}, h("strong", {}, value), h("span.quiet", {}, label))));
  byId("chart").replaceChildren(...chart(cleared, days));
  showList(byId("past"), alerts.map((alert) => [alert.key, alert]), row);
}
