// Draws an acyclic graph in columns, each node to the right of those that it needs.

import { h } from "./dom.js";

const [WIDTH, HEIGHT, COLUMN, ROW, MAX_CHARACTERS] = [180, 48, 230, 66, 24];
const cut = (text) =>
  [...text].length > MAX_CHARACTERS ? `${[...text].slice(0, MAX_CHARACTERS - 1).join("")}…` : text;

/** @param {{id: string, note?: string, needs: string[], tone: string}[]} nodes */
export function graph(nodes) {
  const [places, heights] = [new Map(), []];
  function place(id) {
    if (places.has(id)) return places.get(id);
    const own = { column: 0 };
    places.set(id, own);
    own.column = Math.max(-1, ...nodes.find((node) => node.id === id).needs.map((need) => place(need).column)) + 1;
    const row = heights[own.column] ?? 0;
    heights[own.column] = row + 1;
    return Object.assign(own, { x: own.column * COLUMN + 2, y: row * ROW + 2 });
  }
  const edge = (from, to) => {
    const [x, y, endY] = [from.x + WIDTH, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
    return h("path", { d: `M${x} ${y}C${x + 30} ${y} ${to.x - 30} ${endY} ${to.x} ${endY}m-6 -4l6 4l-6 4` });
  };
  const box = ({ id, note, tone }) => {
    const { x, y } = place(id);
    const texts = [
      h("text", { x: x + 12, y: y + 20 }, cut(id)),
      h("text", { x: x + 12, y: y + 37, class: "muted" }, cut(note ?? "")),
    ];
    return h("g", { class: tone }, h("title", {}, id), h("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 8 }), texts);
  };
  const parts = [nodes.map((node) => node.needs.map((need) => edge(place(need), place(node.id)))), nodes.map(box)];
  const words = nodes.map(({ id, needs }) => (needs.length ? `${id} needs ${needs.join(", ")}` : id)).join("; ");
  const size = { width: heights.length * COLUMN, height: Math.max(0, ...heights) * ROW };
  return h("svg", { class: "graph", role: "img", "aria-label": words, ...size }, parts);
}
