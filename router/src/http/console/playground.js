// Shows how a request is narrowed to a skill, and calls the skill from a form.

import { getSkill, post } from "./api.js";
import { decisions } from "./approvals.js";
import { marks } from "./catalogue.js";
import {
  action,
  badge,
  card,
  columns,
  empty,
  field,
  fill,
  h,
  heading,
  json,
  link,
  outlet,
  problem,
  row,
  status,
  table,
} from "./dom.js";
import { argumentsForm } from "./form.js";

function answerOf(answer) {
  const notes = [
    answer.cached && badge("cached", "accent"),
    answer.fallback && badge(`fallback after ${answer.fallback.reason}`, "warn"),
    answer.served_by && badge(`served by ${answer.served_by}`),
    answer["x-skill-deprecated"] && badge("deprecated", "bad"),
  ];
  return [
    h("p", {}, status(answer.status), notes, link("runs", `@${answer.run_id}`, "Run →")),
    answer.summary && h("p", {}, answer.summary),
    answer.error ? problem(answer.error.message) : json(answer.output),
  ];
}

async function caller(name) {
  const { skill } = await getSkill(name);
  const [form, result] = [argumentsForm(Object(skill.input_schema)), outlet()];
  async function call(request) {
    try {
      return answerOf(await post("invoke", request));
    } catch (error) {
      const id = error.details?.approval_id;
      if (!id) throw error;
      const again = () => call({ ...request, approval_id: id });
      const retry = h("button", { click: action(result, again) }, "Call again");
      return [
        h("p", {}, status("needs_approval"), "This call runs once it is approved."),
        row(decisions(id, result, again), retry),
      ];
    }
  }
  const submit = action(result, async () => call({ skill: name, arguments: form.read() }));
  return card(
    [link("skills", skill.name), " ", marks(skill)],
    h("p", { class: "muted" }, skill.description),
    h("form", { submit }, form.fields, h("button", { class: "primary" }, "Call")),
    result,
  );
}

/** @param {string} name */
export async function playground(name) {
  const [layers, calling] = [
    outlet(),
    h("div", {}, name ? await caller(name) : card(null, empty("The picked skill's form comes here."))),
  ];
  const [text, tags] = [
    h("input", { required: "", placeholder: "Where is order A1001?" }),
    h("input", { placeholder: "Any" }),
  ];
  const submit = action(layers, async () => {
    const selection = await post("select", { text: text.value, tags: tags.value.split(/[\s,]+/).filter(Boolean) });
    const choose = (one) => h("a", { href: "", click: action(calling, () => caller(one.name)) }, one.name);
    const cells = {
      Skill: (one) => [choose(one), h("small", {}, one.reasons.join("; "))],
      Score: (one) => row(h("meter", { value: one.score, "aria-label": "score" }), one.score.toFixed(2)),
    };
    fill(
      calling,
      selection.pick ? await caller(selection.pick) : card(null, empty("Choose a skill from the shortlist.")),
    );
    return [
      card(
        "1. Tags, keywords and embeddings fill the shortlist",
        table(selection.candidates, cells, "Nothing matches."),
      ),
      card(
        "2. A model picks one, or none",
        row(
          selection.pick ? badge(selection.pick, "good") : badge("no skill fits", "warn"),
          `by ${selection.model}`,
          selection.close && badge("a close call", "warn"),
        ),
        selection.notice && h("p", { class: "muted" }, selection.notice),
      ),
    ];
  });
  return [
    heading("Playground", "Say what an agent might want, see what the router picks, and call it."),
    card(
      null,
      h(
        "form",
        { submit },
        row(field("Request", text), field("Only these tags", tags), h("button", { class: "primary" }, "Select")),
      ),
    ),
    columns(layers, calling),
  ];
}
