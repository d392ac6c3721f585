// How good the leaders' probabilities are.
import { data } from "../toolkit/data.js";
import { section } from "../toolkit/elements.js";
import { COLOURS, GREY, line, plot } from "../toolkit/plots.js";
import { table } from "../toolkit/tables.js";
import { COMPARING } from "./comparison.js";
import { learner, learnerColumns } from "./learners.js";

export const DIAGONAL = line("ideal", [0, 1], [0, 1], GREY, { dash: "dash", width: 1, hoverinfo: "skip" });

export function showProbabilities() {
  const { probabilities } = data.second_pass;
  if (!probabilities.length) return;
  const part = section(
    "Probabilities",
    "AUC is the chance that a row of a class gets a higher probability of it than another row does. The Brier " +
      "score is the squared error of the probabilities. The calibration error is the mean distance from the " +
      "diagonal, on which a probability is the share of such rows that come true.",
  );
  const columns = [
    ...learnerColumns(),
    { head: "AUC", value: ({ quality }) => quality.auc },
    { head: "Brier score", value: ({ quality }) => quality.brier },
    { head: "calibration error", value: ({ quality }) => quality.calibration_error },
  ];
  table(part, columns, probabilities, COMPARING);
  const traces = probabilities.map(({ learner: own, quality: { calibration } }, at) => {
    const [predicted, found] = [1, 2].map((field) => calibration.map((bin) => bin[field]));
    return line(learner(own).name, predicted, found, COLOURS[at], { mode: "lines+markers" });
  });
  plot(part, [DIAGONAL, ...traces], { x: { title: "predicted probability" }, y: { title: "share that came true" } });
}
