// The best ensemble: its errors, its rollouts and its uncertainty.
import { scaleAxis } from "../toolkit/axes.js";
import { data } from "../toolkit/data.js";
import { add, aside, section } from "../toolkit/elements.js";
import { paged, sayIfCut } from "../toolkit/menus.js";
import { extent } from "../toolkit/numbers.js";
import { COLOURS, dots, GREY, line, plot } from "../toolkit/plots.js";
import { table } from "../toolkit/tables.js";
import { DIAGONAL } from "./probabilities.js";

const WAYS = ["by the mean", "one head per trajectory", "a head drawn at each step"];
const DIMENSIONS_AT_ONCE = 12;

function showDimensions({ by_dimension, no_change }) {
  const part = section(
    "Error by dimension",
    "The best ensemble's one-step error, beside that of predicting no change.",
  );
  const columns = [
    { head: "dimension", value: (at) => data.targets[at], wraps: true },
    { head: "mse", value: (at) => by_dimension[at] },
    { head: "no change", value: (at) => no_change[at] },
    { head: "share of that", value: (at) => (no_change[at] ? by_dimension[at] / no_change[at] : null), bar: true },
  ];
  table(part, columns, [...data.targets.keys()]);
}

function showRollouts({ starts, steps, errors, no_change, example, truth, states }) {
  const part = section(
    "Rollouts",
    `Open loop under the logged actions, from ${starts} starts that it had not learned.`,
  );
  const traces = [
    ...WAYS.map((name, at) => line(name, steps, errors[at], COLOURS[at])),
    line("no change", steps, no_change, GREY, { dash: "dash" }),
  ];
  plot(part, traces, {
    x: { title: "horizon, in steps" },
    y: scaleAxis(
      "mse",
      traces.flatMap(({ y }) => y),
    ),
  });
  aside(part, "One rollout by the mean (blue) over the true trajectory (grey).");
  sayIfCut(part, example, states, "dimensions");
  paged(part, "Dimensions", [...example.keys()], DIMENSIONS_AT_ONCE, (holder, shown) => {
    const plots = add(holder, "div", null, "plots");
    for (const at of shown) {
      const paths = [line("true", steps, truth[at], GREY), line("rollout", steps, example[at], COLOURS[0])];
      plot(plots, paths, { x: { title: "step" }, y: { title: data.targets[at] }, height: 200, legend: false });
    }
  });
}

function showUncertainty({ by_disagreement, levels, coverage }) {
  const part = section(
    "Does it know when it is wrong?",
    "Rows grouped by the heads' disagreement, with larger dots for more rows; and how often the truth fell inside " +
      "each interval.",
  );
  const plots = add(part, "div", null, "plots");
  const [rows, disagreements, errors] = [0, 1, 2].map((field) => by_disagreement.map((bin) => bin[field]));
  if (rows.length) {
    const marker = { size: rows.map((count) => 4 + 16 * Math.sqrt(count / extent(rows)[1])) };
    const axes = { x: scaleAxis("disagreement", disagreements), y: scaleAxis("squared error", errors) };
    plot(plots, [dots("rows", disagreements, errors, COLOURS[0], { marker })], axes);
  }
  plot(plots, [DIAGONAL, line("found", levels, coverage, COLOURS[0], { mode: "lines+markers" })], {
    x: { title: "interval", range: [0.4, 1.01] },
    y: { title: "coverage", range: [Math.min(0.4, ...coverage) - 0.02, 1.01] },
  });
}

export function showDynamics() {
  const { dynamics } = data;
  if (!dynamics) return;
  showDimensions(dynamics);
  if (dynamics.rollouts) showRollouts(dynamics.rollouts);
  showUncertainty(dynamics);
}
