// Drawing zones and ignore areas on a camera's current frame. Points are shares of the frame.
import { byId, h, toast } from "./dom.js";
import { command, nameOf } from "./store.js";

const canvas = byId("frame").querySelector("svg");
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
let target, areas, corners, cursor;

const within = (value) => Math.round(Math.min(Math.max(value, 0), 1) * 1000) / 1000;
const points = (polygon) => polygon.map(([x, y]) => `${x * 100},${y * 100}`).join(" ");

function show(error = "") {
  const dots = [...corners, cursor].map(([x, y], index) => h(`circle.${index < corners.length ? "" : "cursor"}`, { cx: x * 100, cy: y * 100, r: 0.7 }));
  canvas.replaceChildren(
    ...areas.zones.map(({ polygon }) => h("polygon.zone", { points: points(polygon) })),
    ...areas.ignore.map((polygon) => h("polygon.ignore", { points: points(polygon) })),
    h("polyline", { points: points(corners) }), ...dots,
  );
  const row = (list, label) => (area, index) => h("li", {}, h("span.grow", {}, label(area)),
    h("button", { click: () => (list.splice(index, 1), show()) }, "Remove"));
  byId("areas").replaceChildren(
    ...areas.zones.map(row(areas.zones, ({ name }) => `Zone: ${name}`)),
    ...areas.ignore.map(row(areas.ignore, () => "Ignore area")),
  );
  byId("editor-error").textContent = error;
}

function finish(add) {
  if (corners.length < 3) return show("An area needs at least three corners.");
  add(corners);
  corners = [];
  show();
}

export async function editAreas(key, camera) {
  const reply = await command(key, "frame", { camera });
  if (!reply.ok || !reply.areas) return toast(`No picture: ${reply.error}`);
  [target, areas, corners, cursor] = [{ key, camera }, reply.areas, [], [0.5, 0.5]];
  byId("editor-title").textContent = `${nameOf(key)} · ${camera}`;
  byId("frame").querySelector("img").src = `data:image/jpeg;base64,${reply.image}`;
  show();
  byId("editor").showModal();
}

canvas.addEventListener("click", ({ clientX, clientY }) => {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  corners.push((cursor = [within((clientX - left) / width), within((clientY - top) / height)]));
  show();
});
canvas.addEventListener("keydown", (event) => {
  if (event.key === "Enter") corners.push(cursor);
  else if (STEPS[event.key]) cursor = cursor.map((value, axis) => within(value + STEPS[event.key][axis] * 0.02));
  else return;
  event.preventDefault();
  show();
});
byId("undo").onclick = () => (corners.pop(), show());
byId("add-ignore").onclick = () => finish((polygon) => areas.ignore.push(polygon));
byId("add-zone").onclick = () =>
  finish((polygon) => areas.zones.push({ name: byId("zone-name").value.trim() || `Zone ${areas.zones.length + 1}`, polygon }));
byId("save").onclick = async () => {
  if (corners.length) return show("Add the area that you have drawn, or undo its corners.");
  const reply = await command(target.key, "set_zones", { camera: target.camera, ...areas });
  if (!reply.ok) return show(`Not saved: ${reply.error}`);
  byId("editor").close();
  toast("Saved on the device.");
};
