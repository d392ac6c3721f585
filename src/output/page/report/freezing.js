// Each learner's score while it learns, against its score once it has stopped.
import { scaleAxis } from "../toolkit/axes.js";
import { data } from "../toolkit/data.js";
import { section } from "../toolkit/elements.js";
import { extent, number } from "../toolkit/numbers.js";
import { COLOURS, dots, GREY, plot } from "../toolkit/plots.js";
import { compare } from "./comparison.js";
import { allLearners, describe, learner, lossCeiling, scoreName } from "./learners.js";

// The leaderboard says as much of fewer.
const FEWEST_LEARNERS = 8;

// An axis for these scores of all learners, which reaches at least to the `marked` ones.
function frozenAxis(title, score, learners, marked) {
  const scores = learners.map(score);
  if (scoreName !== data.loss_name) return { title };
  const ceiling = lossCeiling(extent(scores)[0]);
  return scaleAxis(title, [...scores.filter((value) => value <= ceiling), ...marked.map(score)]);
}

export function showFreezing() {
  const learners = allLearners().filter(({ frozen, loss }) => frozen != null && loss != null);
  if (learners.length < FEWEST_LEARNERS || data.to_freeze == null) return;
  const part = section(
    "Learning or frozen",
    "A dot for each learner. The winner is the best while it keeps learning, which may only mean that it follows " +
      "the latest targets. Predicting and exporting use the one to freeze.",
  );
  const learning = ({ scores }) => scores[data.ranked_by];
  const frozen = (own) => own.frozen;
  const draw = (name, some, colour, marker) =>
    dots(name, some.map(learning), some.map(frozen), colour, {
      marker,
      customdata: some.map((own) => own.number),
      hover: some.map((own) => `${describe(own)}, frozen ${number(own.frozen)}`),
    });
  const marked = [data.winner, data.to_freeze].map(learner);
  const traces = [
    draw("", learners, GREY, { size: 5, opacity: 0.5 }),
    draw("the winner", marked.slice(0, 1), COLOURS[0], { size: 15 }),
    draw("to freeze", marked.slice(1), COLOURS[1], { size: 10 }),
  ];
  const x = frozenAxis(`${scoreName} while learning`, learning, learners, marked);
  plot(part, traces, { x, y: frozenAxis(`${scoreName} frozen`, frozen, learners, marked), onPick: compare });
}
