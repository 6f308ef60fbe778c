// Every shelf label that has been read, beside the price that it should show.
import { spotOf } from "../lib/alerts.js";
import { usePages } from "../lib/hub.js";
import { ago, live, onlyStore } from "../lib/live.js";
import { html } from "../lib/ui.js";
import { capital, dotted, spaced } from "../lib/words.js";
import { Pager, Table } from "../parts/lists.js";
import { Chip, Loaded } from "../parts/plain.js";

const STATES = {
  right: ["Right", "good"],
  wrong: ["Wrong", "bad"],
  missing: ["No label", "warn"],
  unsure: ["Not known", ""],
};

function Verdict({ state }) {
  const [text, tone] = STATES[state] ?? [capital(spaced(state ?? "not known")), ""];
  return html`<${Chip} tone=${tone}>${text}<//>`;
}

const COLUMNS = [
  ["Product", ({ name, sku, gtin }) => html`<strong>${name ?? sku ?? gtin}</strong>`],
  ["Place", (row) => dotted(!onlyStore() && row.store, spotOf(row) || dotted(row.device, row.camera))],
  ["Label says", ({ price, state }) => price ?? (state === "wrong" ? "cents not read" : "not read")],
  ["Should say", ({ expected }) => expected ?? "not known"],
  ["Check", Verdict],
  ["Read", ({ time }) => ago(time)],
];

export function Labels({ query }) {
  const pages = usePages("api/prices", { store: live.store, q: query });
  const empty = query ? "No label of that product has been read." : "No shelf label has been read yet.";
  return html`
    <${Loaded} reading=${pages}>
      ${({ prices }) => html`<${Table} whole label="Shelf labels" columns=${COLUMNS} items=${prices} empty=${empty} />`}
    <//>
    <${Pager} pages=${pages} />`;
}
