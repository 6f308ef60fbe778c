// What stands where.
import { age, byId, h, plural, showList } from "./dom.js";
import { board, deviceOf, isWatching, nameOf } from "./store.js";

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function card(key, { shelf, query, watched }) {
  const wanted = (product) => product.sku && fold(`${product.sku} ${product.name ?? ""}`).includes(query);
  const groups = [...Map.groupBy(shelf.products.filter(wanted), (product) => product.sku).values()];
  groups.sort(([a], [b]) => (a.name ?? a.sku).localeCompare(b.name ?? b.sku));
  const unknown = shelf.products.filter((product) => !product.sku).length;
  const boxes = shelf.products.map((product) => {
    const [x, y, right, bottom] = product.box;
    const tone = !product.sku ? "unknown" : query && wanted(product) ? "found" : "known";
    return h(`rect.${tone}`, { x, y, width: right - x, height: bottom - y, rx: 4 }, h("title", {}, product.name ?? product.sku ?? "Unknown"));
  });
  return h("article.card", {}, h("div.body", {},
    h("h3", {}, `${nameOf(key)} · ${key.split("/")[2]} `, !watched && h("span.chip.warn", {}, "Not being watched")),
    h("p.quiet", {}, `${plural(shelf.products.length, "facing")}, ${unknown} unknown · changed `, age(shelf.time)),
    shelf.size && h("svg.plan", { viewBox: `0 0 ${shelf.size.join(" ")}`, role: "img", "aria-label": "Plan of the shelf" }, boxes),
    h("table", {}, groups.map(([product, ...others]) => h("tr", {},
      h("td", {}, product.name ?? product.sku),
      h("td.quiet", {}, product.sku, product.at && ` · near ${product.at.map((value) => value.toFixed(1)).join(", ")} m`),
      h("td.number", {}, plural(others.length + 1, "facing")),
    ))),
  ));
}

export function showShelves() {
  const query = fold(byId("search").value.trim());
  const holds = ({ products }) => !query || products.some(({ sku, name }) => sku && fold(`${sku} ${name ?? ""}`).includes(query));
  const shelves = Object.entries(board.shelves).filter(([, shelf]) => shelf.products && holds(shelf)).sort();
  byId("shelf-list").dataset.empty = query ? "No camera shows that product." : "No shelf camera has reported yet.";
  showList(byId("shelf-list"), shelves.map(([key, shelf]) => [key, { shelf, query, watched: isWatching(board.devices[deviceOf(key)]) }]), card);
}
