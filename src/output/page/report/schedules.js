// The schedules of the learning rate.
import { scaleAxis } from "../toolkit/axes.js";
import { data, unpack } from "../toolkit/data.js";
import { section } from "../toolkit/elements.js";
import { paged, sayIfCut } from "../toolkit/menus.js";
import { extent } from "../toolkit/numbers.js";
import { COLOURS, line, plot } from "../toolkit/plots.js";
import { table } from "../toolkit/tables.js";
import { COMPARING } from "./comparison.js";
import { learnerColumns, scoreColumns } from "./learners.js";

function conditions({ sum_infinite, squares_finite }) {
  const failed = [!sum_infinite && "Σ η is finite", !squares_finite && "Σ η² is infinite"].filter(Boolean);
  return failed.length ? `not met: ${failed.join(", ")}` : "met";
}

function drawSchedules(parent, schedules) {
  const { updates } = data.schedules;
  const least = 0.5 / updates.at(-1);
  const traces = schedules.map(({ name, factors }, at) => {
    // A rate that has reached 0 leaves by the foot of the log axis.
    const shares = unpack(factors).map((factor) => Math.max(factor, least / 1000));
    return line(name, updates, shares, COLOURS[at], { dash: at % 2 ? "dash" : undefined });
  });
  plot(parent, traces, {
    x: scaleAxis("update", updates),
    y: scaleAxis("share of lr", [Math.max(least, extent(traces.flatMap(({ y }) => y))[0]), 1]),
  });
  const columns = [
    { head: "schedule", value: ({ name }) => name, wraps: true },
    { head: "Robbins–Monro", value: conditions },
    scoreColumns()[data.ranked_by],
    ...learnerColumns(),
  ];
  table(parent, columns, schedules, COMPARING);
}

export function showSchedules() {
  if (!data.schedules?.drawn.some(({ name }) => name !== "constant")) return;
  const { drawn, count } = data.schedules;
  const part = section(
    "Schedules",
    "What multiplies the learning rate η, with each schedule's best learner, best first. The Robbins–Monro " +
      "conditions promise convergence on a stationary stream; a drifting one wants a rate that stays up.",
  );
  sayIfCut(part, drawn, count, "schedules");
  paged(part, "Schedules", drawn, COLOURS.length, drawSchedules);
}
