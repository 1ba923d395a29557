// The approval queue, and the record of past decisions.

import { getAll, post } from "./api.js";
import { action, badge, card, empty, h, heading, json, link, live, outlet, row, status, table, time } from "./dom.js";

const MAX_PAST = 50;

/** The buttons for one approval. What `after` gives goes to `result`. */
export function decisions(id, result, after) {
  const decide = (decision) => action(result, () => post(`admin/approvals/${id}`, { decision }).then(after));
  return [
    h("button", { class: "primary", click: decide("approve") }, "Approve"),
    h("button", { class: "bad", click: decide("deny") }, "Deny"),
  ];
}

const who = ({ caller, user, user_verified }) =>
  user ? `${caller} for ${user}${user_verified ? "" : " (not verified)"}` : caller;

export async function approvals() {
  const result = outlet();
  const draw = (all, refresh) => {
    const waiting = (approval) =>
      card(
        [link("skills", approval.skill), " ", approval.side_effects.map((effect) => badge(effect, "warn"))],
        h("small", {}, `Asked by ${who(approval)} · expires ${time(approval.expires_at_ms)} · ${approval.id}`),
        json(approval.arguments),
        row(decisions(approval.id, result, refresh)),
      );
    const [pending, past] = [true, false].map((wanted) =>
      all.filter((approval) => (approval.state === "pending") === wanted),
    );
    const cells = {
      Asked: (approval) => time(approval.requested_at_ms),
      Skill: (approval) => approval.skill,
      Caller: who,
      State: (approval) => status(approval.state),
      "Decided by": (approval) => approval.decided_by,
    };
    return [
      pending.length ? pending.map(waiting) : card(null, empty("No call is waiting.")),
      card("Earlier", table(past.slice(-MAX_PAST).reverse(), cells, "Nothing has been decided yet.")),
    ];
  };
  const queue = await live(() => getAll("admin/approvals", "approvals", { all: true }), draw);
  return [heading("Approvals", "An approval lets this very call run once."), result, queue];
}
