// This router's recent runs, and the record of one.

import { get } from "./api.js";
import { badge, card, duration, h, heading, json, link, live, status, table, time } from "./dom.js";

/** @param {string} name A skill, or `@` and a run's id. */
export async function runs(name) {
  if (name.startsWith("@")) {
    const { record, complete } = await get(`admin/runs/${encodeURIComponent(name.slice(1))}`);
    const words = complete ? record.run_id : "The record is gone; this is what the run's id tells.";
    return [heading(`A run of ${record.skill}`, words), card(null, json(record))];
  }
  const failures = h("input", { type: "checkbox", change: () => refreshList() });
  const cells = {
    Started: (run) => link("runs", `@${run.run_id}`, time(run.started_at_us / 1000)),
    Skill: (run) => [run.skill, " ", run.version && badge(run.version)],
    Status: (run) => [status(run.status), run.cached && badge("cached"), run.fallback && badge("fallback", "warn")],
    Reason: (run) => run.reason,
    Caller: (run) => [run.caller, h("small", {}, run.user)],
    Took: (run) => duration(run.duration_us),
  };
  let refreshList;
  const draw = (page, refresh) => {
    refreshList = () => refresh().then(() => failures.focus());
    return card(null, table(page.runs, cells, "No runs yet."));
  };
  const list = await live(() => get("admin/runs", { skill: name, failures_only: failures.checked }), draw);
  return [
    heading(name ? `Runs of ${name}` : "Runs", "The latest on this router."),
    h("p", {}, h("label", {}, failures, " Only failures")),
    list,
  ];
}
