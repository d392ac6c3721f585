// The table of the best learners, and what its scores mean.
import { data } from "../toolkit/data.js";
import { aside, section } from "../toolkit/elements.js";
import { number } from "../toolkit/numbers.js";
import { table } from "../toolkit/tables.js";
import { COMPARING, numberBox } from "./comparison.js";
import { learner, learnerColumns, scoreColumns, scoreName } from "./learners.js";

const MEANINGS = {
  mse: "the mean squared error",
  mae: "the mean absolute error",
  pinball: "the quantile's loss",
  log_loss: "the mean of −ln of the probability given to the true class",
  accuracy: "the share of rows whose likeliest class was right",
  free_run_mse: "the mean squared error when running on its own predictions",
  relative_loss: "the loss as a share of the best baseline's, averaged over series",
  test_mse: "the mean squared error of the next state",
  disagreement: "the variance between heads",
  noise: "the variance that the heads predict",
  nll: "the negative log-likelihood",
  coverage_90: "the share of outcomes inside the 90% interval",
  scaled_mae: "the absolute error as a share of each dimension's usual change",
  reward_mse: "the mean squared error of the reward",
  rollout_mse: "the mean squared error at the end of a rollout",
  epochs_run: "the epochs before it stopped early",
  "later half": `${data.curves.name === data.loss_name ? scoreName : data.curves.name} on the later half of the rows`,
  frozen: `${scoreName} on the rows that followed, once it had stopped learning`,
};

function remarks(row) {
  const { winner, to_freeze } = data;
  const tie = row.learner === winner ? "winner" : row.tied && "tied";
  return [tie, row.learner === to_freeze && "to freeze"].filter(Boolean).join(", ");
}

export function showLeaderboard() {
  const part = section(
    "Leaderboard",
    "The best learners, each family's best and the one to freeze; summary.csv has them all. " +
      "Press a heading to sort, or a row to set its curve beside the winner's.",
  );
  numberBox(part);
  const scores = scoreColumns();
  scores[data.ranked_by].show = (score, { spread }) =>
    spread == null ? number(score) : `${number(score)} ± ${spread.toPrecision(2)}`;
  const optional = [
    { head: "later half", value: (row) => row.late },
    { head: "frozen", value: (row) => learner(row.learner).frozen },
  ].filter(({ value }) => data.leaderboard.some((row) => value(row) != null));
  const rank = { head: "rank", value: (row) => row.rank };
  const columns = [rank, ...learnerColumns(), ...scores, ...optional, { head: "remarks", value: remarks }];
  table(part, columns, data.leaderboard, { ...COMPARING, pinned: (row) => row.is_notable });
  const explained = columns.filter(({ head }) => head in MEANINGS);
  aside(part, `${explained.map(({ head }) => `${head} is ${MEANINGS[head]}`).join("; ")}.`);
}
