// Builds the page. A string only ever becomes a text node or an attribute, never markup.

const SVG_TAGS = new Set(["svg", "g", "rect", "path", "line", "text", "title"]);
const HIDDEN_CHARACTERS = /(?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}]/gu;
const REFRESH_MS = 2000;

/** Spells out the characters that hide or reorder text. @param {unknown} text */
const inert = (text) => String(text).replace(HIDDEN_CHARACTERS, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);

const isShown = (child) => child !== null && child !== undefined && child !== false;

/** @param {Element} parent */
export function fill(parent, ...children) {
  const nodes = children.flat(Infinity).filter(isShown);
  parent.replaceChildren(...nodes.map((child) => (child instanceof Node ? child : inert(child))));
  return parent;
}

/** @param {string} tag @param {Record<string, unknown>} attributes Functions among them are listeners. */
export function h(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export const address = (page, name) => `#/${page}/${encodeURIComponent(name)}`;
export const link = (page, name, label = name) => h("a", { href: address(page, name) }, label);
export const heading = (title, words) => [h("h1", {}, title), h("p", { class: "muted" }, words)];
export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);
export const columns = (...children) => h("div", { class: "columns" }, children);
export const row = (...children) => h("div", { class: "row" }, children);
export const badge = (label, tone = "") => h("span", { class: `badge ${tone}` }, label);
export const json = (value) => h("pre", {}, JSON.stringify(value, null, 2));
export const empty = (words) => h("p", { class: "empty" }, words);
export const problem = (words) => h("p", { class: "problem", role: "alert" }, words);
export const time = (ms) => new Date(ms).toLocaleString();
export const percent = (part, whole) => (whole ? `${+((100 * part) / whole).toFixed(1)}%` : "–");
export const duration = (us) => (us < 1000 ? `${Math.round(us)} µs` : `${+(us / 1000).toFixed(1)} ms`);

export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label), control, hint ? h("small", {}, hint) : null);

const TONES = {
  good: ["success", "succeeded", "approved", "always", "spent"],
  warn: ["rejected", "pending", "needs_approval", "partial", "skipped", "unknown"],
  bad: ["failed", "timeout", "schema_violation", "denied"],
};
export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "";
export const status = (state) => badge(state.replaceAll("_", " "), toneOf(state));

/** @param {Record<string, unknown>} values */
export function figures(values) {
  const figure = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl", { class: "figures" }, Object.entries(values).map(figure));
}

/** @template T @param {T[]} items @param {Record<string, (item: T) => unknown>} cells @param {string} whenEmpty */
export function table(items, cells, whenEmpty) {
  if (!items.length) return empty(whenEmpty);
  const head = h(
    "tr",
    {},
    Object.keys(cells).map((name) => h("th", { scope: "col" }, name)),
  );
  const line = (item) =>
    h(
      "tr",
      {},
      Object.values(cells).map((cell) => h("td", {}, cell(item))),
    );
  return h("table", {}, h("thead", {}, head), h("tbody", {}, items.map(line)));
}

/** A listener that runs `work` once at a time, and puts its result or its error in `outlet`. */
export function action(outlet, work) {
  return async (event) => {
    event.preventDefault();
    const control = event.submitter ?? event.currentTarget;
    if (control.hasAttribute("aria-disabled")) return;
    control.setAttribute("aria-disabled", "true");
    fill(outlet, await work(event).catch((error) => problem(error.message)));
    control.removeAttribute("aria-disabled");
  };
}

export const outlet = () => h("div", { "aria-live": "polite" });

/**
 * A part of the page that follows the mesh. It keeps still while the keyboard is in it, or the pointer is on a button,
 * so that nobody approves what slid under their hand.
 */
export async function live(load, draw) {
  const element = h("div", { tabindex: -1 });
  let shown;
  const refresh = async () => {
    const data = await load();
    if (shown !== JSON.stringify(data)) fill(element, draw(data, refreshNow));
    shown = JSON.stringify(data);
  };
  const refreshNow = () => refresh().then(() => element.focus({ preventScroll: true }));
  const poll = async () => {
    if (!element.isConnected) return;
    if (!document.hidden && !element.querySelector(":focus, button:hover")) {
      await refresh().catch((error) => (shown = fill(element, problem(error.message))));
    }
    setTimeout(poll, REFRESH_MS);
  };
  await refresh();
  setTimeout(poll, REFRESH_MS);
  return element;
}
