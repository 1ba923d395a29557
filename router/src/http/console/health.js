// How each version has done lately, mesh-wide.

import { get, getAll } from "./api.js";
import { badge, card, columns, duration, empty, figures, h, heading, link, live, percent, table } from "./dom.js";

const [WIDTH, HEIGHT, TOP, BOTTOM] = [480, 150, 20, 130];

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const wrong = (counts) => counts.schema_violations + counts.assertion_failures;
const faults = (counts) => counts.faults + counts.timeouts;
const calls = (counts) => counts.successes + counts.skill_errors + faults(counts) + wrong(counts);

/** In microseconds, from the middle of the bucket that holds the quantile. */
function latency(counts, quantile) {
  let left = Math.max(1, sum(counts.latency) * quantile);
  const bucket = counts.latency.findIndex((count) => (left -= count) <= 0);
  return bucket < 0 ? 0 : 2 ** ((bucket + 0.5) / 2);
}

const MEASURES = {
  Calls: calls,
  Answered: (counts) => percent(calls(counts) - faults(counts), calls(counts)),
  "Wrong results": (counts) => percent(wrong(counts), calls(counts)),
  "From cache": (counts) => percent(counts.cache_hits, calls(counts)),
  Refused: (counts) => counts.refusals,
  p50: (counts) => duration(latency(counts, 0.5)),
  p99: (counts) => duration(latency(counts, 0.99)),
};

/** Stacked bars, one for each interval. @param {[string, string, (counts: object) => number][]} series */
function chart(history, series, windowMs, format) {
  const stacks = history.map((counts) => series.map(([, , value]) => value(counts)));
  const [most, step] = [Math.max(1, ...stacks.map(sum)), WIDTH / Math.max(1, history.length)];
  const bar = (stack, index) =>
    stack.map((value, part) => {
      const [y, height] = [sum(stack.slice(0, part + 1)), value].map((size) => (size / most) * (BOTTOM - TOP));
      const shape = { x: index * step + 1, y: BOTTOM - y, width: step - 2, height, class: series[part][1] };
      return h("rect", shape, h("title", {}, `${series[part][0]}: ${format(value)}`));
    });
  const label = (x, y, words, anchor) => h("text", { x, y, class: "muted", "text-anchor": anchor }, words);
  const words = `${series.map(([name]) => name).join(", ")} over time; at most ${format(most)}`;
  const picture = h(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": words },
    [TOP, BOTTOM].map((y) => h("line", { x1: 0, x2: WIDTH, y1: y, y2: y })),
    stacks.map(bar),
    [
      label(0, TOP - 6, format(most)),
      label(0, HEIGHT - 4, `${+(windowMs / 60000).toFixed(1)} min ago`),
      label(WIDTH, HEIGHT - 4, "now", "end"),
    ],
  );
  return h(
    "div",
    {},
    h(
      "p",
      {},
      series.map(([name, tone]) => badge(name, tone)),
    ),
    picture,
  );
}

function version({ version, counts, history, degraded }, windowMs) {
  const outcomes = [
    ["successes", "good", (part) => part.successes],
    ["skill errors", "warn", (part) => part.skill_errors],
    ["faults and wrong results", "bad", (part) => faults(part) + wrong(part)],
  ];
  return card(
    [version ?? "Unversioned", " ", degraded && badge("degraded", "bad")],
    figures(Object.fromEntries(Object.entries(MEASURES).map(([name, measure]) => [name, measure(counts)]))),
    columns(
      chart(history, outcomes, windowMs, String),
      chart(history, [["p99 latency", "accent", (part) => latency(part, 0.99)]], windowMs, duration),
    ),
  );
}

/** @param {string} skill */
export async function health(skill) {
  const quiet = "No calls in the health window.";
  if (skill) {
    const draw = ({ versions, window_ms }) =>
      versions.length ? versions.map((one) => version(one, window_ms)) : card(null, empty(quiet));
    return [
      heading(skill, "Each version's health, over all routers."),
      await live(() => get("admin/health", { skill }), draw),
    ];
  }
  const cells = {
    Skill: (one) => [
      link("health", one.skill),
      " ",
      one.version && badge(one.version),
      one.degraded && badge("degraded", "bad"),
    ],
    ...Object.fromEntries(Object.entries(MEASURES).map(([name, measure]) => [name, (one) => measure(one.counts)])),
  };
  const list = await live(
    () => getAll("admin/health", "versions"),
    (versions) => card(null, table(versions, cells, quiet)),
  );
  return [heading("Health", "Over all routers. Open a skill for its charts."), list];
}
