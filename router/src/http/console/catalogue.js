// The catalogue, and each skill's contract.

import { getAll, getSkill } from "./api.js";
import { badge, card, columns, field, figures, fill, h, heading, json, link, problem, row, table } from "./dom.js";
import { graph } from "./graph.js";

const MAX_ROWS = 200;
const LEVELS = [null, ["reads", "good"], ["writes", "accent"], ["acts outside", "warn"]];

export const marks = (skill) => [
  badge(...LEVELS[skill.level]),
  skill.needs_approval && badge("needs approval", "warn"),
  skill.degraded && badge("degraded", "bad"),
  skill.deprecation && badge("deprecated", "bad"),
];

/** @param {string} name */
export async function catalogue(name) {
  if (name) return contractPage(name);
  const skills = await getAll("skills", "skills", { page_size: 1000 });
  const texts = skills.map((skill) => [skill.name, skill.description, ...skill.tags].join(" ").toLowerCase());
  const [list, search] = [
    card(null),
    h("input", { type: "search", placeholder: "Name, description or tag", input: draw }),
  ];
  function draw() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = skills.filter((_, index) => words.every((word) => texts[index].includes(word)));
    const cells = {
      Skill: (skill) => [link("skills", skill.name), h("small", {}, skill.description.slice(0, 160))],
      Version: (skill) => skill.version ?? "–",
      Tags: (skill) => skill.tags.map((tag) => badge(tag)),
      Effects: marks,
      Workers: (skill) => skill.workers,
    };
    const more = found.length > MAX_ROWS && h("small", {}, `${found.length - MAX_ROWS} more; narrow the search.`);
    fill(
      list,
      table(found.slice(0, MAX_ROWS), cells, skills.length ? "No skill matches." : "No worker has registered a skill."),
      more,
    );
  }
  draw();
  return [heading("Skills", `${skills.length} that you may call.`), field("Search", search), list];
}

/** The skill, and all that it depends on. */
async function dependencies(contract) {
  const needsOf = (found) => (found?.dependencies ?? []).map((wanted) => wanted.split("@")[0]);
  const nodes = new Map([
    [contract.name, { id: contract.name, note: contract.version, needs: needsOf(contract), tone: "accent" }],
  ]);
  for (const node of nodes.values()) {
    for (const id of node.needs.filter((need) => !nodes.has(need))) {
      const found = await getSkill(id).catch(() => null);
      nodes.set(id, {
        id,
        note: found ? found.skill.version : "missing",
        needs: needsOf(found?.contract),
        tone: found ? "" : "bad",
      });
    }
  }
  return [...nodes.values()];
}

async function contractPage(name) {
  const { skill, contract } = await getSkill(name);
  const { input_schema, output_schema, ...rest } = contract;
  const facts = {
    Version: skill.version ?? "–",
    Workers: skill.workers,
    Level: skill.level,
    Fingerprint: skill.fingerprint.slice(0, 8),
  };
  const pages = { playground: "Try it", health: "Health", runs: "Runs", rollouts: "Rollout" };
  const links = Object.entries(pages).map(([page, label]) => link(page, skill.name, `${label} →`));
  return [
    heading(skill.name, skill.description),
    skill.unavailable ? problem(skill.unavailable) : null,
    card(
      null,
      figures(facts),
      h(
        "p",
        {},
        marks(skill),
        skill.tags.map((tag) => badge(tag)),
      ),
      row(links),
    ),
    contract.dependencies?.length ? card("Dependencies", graph(await dependencies(contract))) : null,
    columns(
      card("Arguments", json(input_schema ?? {})),
      card("Result", json(output_schema ?? {})),
      card("Contract", json(rest)),
    ),
  ];
}
