// Which versions serve, and the controls to change that.

import { getAll, post } from "./api.js";
import { action, badge, card, empty, figures, h, heading, link, live, outlet, row, time } from "./dom.js";

function controls(rollout, result, refresh) {
  const { skill, stable, canary, percent } = rollout;
  const button = (label, change, question, tone) => {
    const work = async () => {
      if (!question || confirm(question))
        await post("admin/rollouts", { change: { skill, ...change() } }).then(refresh);
    };
    return h("button", { class: tone, click: action(result, work) }, label);
  };
  const promote = (version, label) =>
    button(`${label} ${version}`, () => ({ action: "promote", version }), `Send all calls of ${skill} to ${version}?`);
  const share = h("input", {
    type: "number",
    min: 0,
    max: 100,
    value: percent,
    "aria-label": "The canary's share in percent",
  });
  const newest = canary || stable;
  return row(
    canary && [
      share,
      button("Hold at this share", () => ({ action: "set", version: canary, percent: share.valueAsNumber })),
    ],
    canary && rollout.held && button("Resume", () => ({ action: "resume" })),
    canary && promote(canary, "Promote"),
    newest &&
      button(
        `Roll back ${newest}`,
        () => ({ action: "roll_back", version: newest }),
        `Stop ${skill} ${newest} from serving?`,
        "bad",
      ),
    rollout.rolled_back.map((version) => promote(version, "Restore")),
    rollout.disabled || rollout.canary_group_only
      ? button("Enable", () => ({ action: "enable" }))
      : button("Disable", () => ({ action: "disable" }), `Refuse every call of ${skill}?`, "bad"),
  );
}

/** @param {string} skill */
export async function rollouts(skill) {
  const result = outlet();
  const one = (rollout, refresh) => {
    const marks = [
      rollout.disabled && badge("disabled", "bad"),
      rollout.canary_group_only && badge("canary group only", "warn"),
      rollout.rolled_back.map((version) => badge(`${version} rolled back`, "bad")),
      rollout.degraded.map((version) => badge(`${version} degraded`, "warn")),
      rollout.deprecations.map((notice) =>
        badge(`${notice.version ?? "the skill"} retires ${time(notice.retires_at_ms)}`, "warn"),
      ),
    ];
    const share = rollout.canary ? `${rollout.percent}%${rollout.held ? ", held" : ""}` : "–";
    return card(
      [link("health", rollout.skill), " ", marks],
      figures({ Stable: rollout.stable || "–", Canary: rollout.canary || "–", "Canary's share": share }),
      h("p", { class: "muted" }, rollout.note && `${time(rollout.changed_at_ms)}: ${rollout.note}`),
      controls(rollout, result, refresh),
    );
  };
  const draw = (all, refresh) =>
    all.length ? all.map((rollout) => one(rollout, refresh)) : card(null, empty("No skill has a version yet."));
  const list = await live(() => getAll("admin/rollouts", "rollouts", { skill }), draw);
  return [heading("Rollouts", "A new version gets a growing share of the calls, unless you steer it."), result, list];
}
