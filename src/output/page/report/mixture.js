// The mixture of the leaders: its error beside the winner's, and whom it weighed most at the end.
import { data } from "../toolkit/data.js";
import { section } from "../toolkit/elements.js";
import { COLOURS, line, plot } from "../toolkit/plots.js";
import { table } from "../toolkit/tables.js";
import { COMPARING } from "./comparison.js";
import { curveAxes, curveTraces } from "./curves.js";
import { learner, learnerColumns, scoreColumns } from "./learners.js";

export function showMixture() {
  const { mixture, winner, curves } = data;
  if (!mixture || winner == null) return;
  const part = section(
    "The mixture",
    "It weighs the leaders by earlier rows alone, where the winner is chosen with hindsight. " +
      "The last table has its weights at the end of the run.",
  );
  const both = [
    { name: "the mixture", scores: mixture.scores },
    { name: "the winner", scores: learner(winner).scores },
  ];
  table(part, [{ head: "predictor", value: ({ name }) => name }, ...scoreColumns(({ scores }) => scores)], both);
  if (mixture.curve.length) {
    const traces = [
      ...curveTraces({ ...learner(winner), name: "the winner" }, COLOURS[0], 1.3),
      line("the mixture", curves.window_ends, mixture.curve, COLOURS[1]),
    ];
    plot(part, traces, curveAxes(traces));
  }
  const weight = { head: "weight", value: ({ share }) => share, bar: true };
  table(part, [...learnerColumns(), weight, scoreColumns()[data.ranked_by]], mixture.shares, COMPARING);
}
