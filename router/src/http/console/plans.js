// Checks a plan, draws it, and runs it.

import { parse, post } from "./api.js";
import { action, badge, card, field, h, heading, json, outlet, row, status, table, toneOf } from "./dom.js";
import { graph } from "./graph.js";

const EXAMPLE = '{"input": {"topic": "tides"}, "want": ["reading_list"]}';

function report({ status: state, steps, output, estimated_tokens }) {
  const nodes = steps.map(({ id, skill, needs, state }) => ({ id, note: skill, needs, tone: toneOf(state) }));
  const cells = {
    Step: (step) => step.id,
    State: (step) => [
      status(step.state),
      step.fallback && badge("fallback", "warn"),
      step.replayed && badge("earlier try"),
    ],
    Effects: (step) => [
      step.side_effects.map((effect) => badge(effect)),
      step.needs_approval && badge("needs approval", "warn"),
    ],
    Result: (step) =>
      step.error?.message ?? h("code", {}, step.output === null ? "" : JSON.stringify(step.output).slice(0, 300)),
  };
  return [
    card(
      [status(state), ` about ${estimated_tokens} tokens`],
      graph(nodes),
      table(steps, cells, "No steps are needed."),
    ),
    output !== null && card("Output", json(output)),
  ];
}

export function plans() {
  // The key is kept while a plan waits for an approval, so that running it again repeats no write.
  let key = "";
  const [text, result] = [
    h("textarea", { rows: 8, required: "", placeholder: EXAMPLE, input: () => (key = "") }),
    outlet(),
  ];
  const submit = action(result, async (event) => {
    const dry_run = event.submitter.value !== "run";
    key ||= crypto.getRandomValues(new Uint32Array(4)).join("-");
    const answer = await post("plan", { plan: parse(text.value), dry_run, idempotency_key: key });
    if (!dry_run && answer.status !== "needs_approval") key = "";
    return report(answer);
  });
  const buttons = row(h("button", { class: "primary" }, "Check and draw"), h("button", { value: "run" }, "Run"));
  const hint = "As JSON: its `steps`, or the fields that you `want`.";
  return [
    heading("Plans", "Several calls as one graph."),
    card(null, h("form", { submit }, field("Plan", text, hint), buttons)),
    result,
  ];
}
