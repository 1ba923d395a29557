// The workers, and the state of the mesh as this router sees it.

import { get, getAll } from "./api.js";
import { badge, card, figures, h, heading, live, problem, table } from "./dom.js";

async function load() {
  const { skills, registry, registry_problem, limits_problem, release, ...page } = await get("admin/status");
  const workers = page.next_page_token ? await getAll("admin/status", "workers") : page.workers;
  const problems = [registry_problem, limits_problem, registry?.store_problem].filter(Boolean);
  return {
    workers,
    problems,
    counts: { Workers: workers.length, Skills: skills, Routers: registry?.routers.length ?? "–", Release: release },
  };
}

function state(worker) {
  if (worker.ejected) return badge("ejected", "bad");
  return worker.lease_lapsed ? badge("lease lapsed", "warn") : badge("serving", "good");
}

export async function workers() {
  const cells = {
    Worker: (one) => h("code", {}, one.id),
    Address: (one) => one.address,
    Skills: (one) => one.skills,
    State: state,
  };
  const draw = ({ workers, problems, counts }) => [
    problems.map(problem),
    card(null, figures(counts)),
    card(null, table(workers, cells, "No worker has registered.")),
  ];
  return [heading("Workers", "As this router sees them."), await live(load, draw)];
}
