// The error of each structure, and on each series.
import { scaleAxis } from "../toolkit/axes.js";
import { data } from "../toolkit/data.js";
import { aside, section } from "../toolkit/elements.js";
import { sayIfCut } from "../toolkit/menus.js";
import { extent, number } from "../toolkit/numbers.js";
import { COLOURS, dots, GREY, line, plot } from "../toolkit/plots.js";
import { table } from "../toolkit/tables.js";
import { COMPARING } from "./comparison.js";
import { learner, learnerColumns, scoreColumns } from "./learners.js";

export function showStructures() {
  if (!data.structures) return;
  const { drawn, count } = data.structures;
  const part = section(
    "Error by structure",
    "The best learner with each set of features, all scored on the same rows.",
  );
  sayIfCut(part, drawn, count, "structures");
  const scores = scoreColumns();
  scores[data.ranked_by].bar = true;
  const columns = [{ head: "structure", value: ({ name }) => name, wraps: true }, ...scores, ...learnerColumns()];
  table(part, columns, drawn, COMPARING);
}

export function showSeries() {
  if (!data.series) return;
  const { drawn, count } = data.series;
  const part = section(
    "Error by series",
    "Each series' own best learner against its best baseline; below the line, the learner is ahead. " +
      "It was chosen on the same rows, which flatters it.",
  );
  if (count > drawn.length) {
    aside(
      part,
      `These are ${number(drawn.length)} of ${number(count)} series, evenly from worst to best; series.csv has all.`,
    );
  }
  const baselines = drawn.map(({ baseline_loss }) => baseline_loss);
  const losses = drawn.map(({ scores, baseline_loss }) =>
    scores.at(-1) == null ? null : scores.at(-1) * baseline_loss,
  );
  const bestOf = ({ best }) => learner(best)?.name ?? String(best);
  const hover = drawn.map(
    (series) => `${series.name}\n${bestOf(series)}\nrelative_loss ${number(series.scores.at(-1))}`,
  );
  const traces = [
    line("no gain", extent(baselines), extent(baselines), GREY, { width: 1, dash: "dash", hoverinfo: "skip" }),
    dots("a series", baselines, losses, COLOURS[0], { hover, marker: { opacity: 0.7 } }),
  ];
  const y = scaleAxis("the best learner's loss", [...losses, ...baselines]);
  plot(part, traces, { x: scaleAxis("the baseline's loss", baselines), y, height: 380 });
  const columns = [
    { head: "series", value: ({ name }) => name, wraps: true },
    { head: "rows", value: ({ rows }) => rows },
    ...scoreColumns(({ scores }) => scores),
    { head: "best learner", value: bestOf, wraps: true },
  ];
  table(part, columns, drawn);
}
