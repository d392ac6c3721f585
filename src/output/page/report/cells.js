// A cell is some learners with like settings. It is shown by the best of them.
import { number } from "../toolkit/numbers.js";
import { describe, learner } from "./learners.js";

export function readCell([best, count, diverged]) {
  return { best: learner(best), count, diverged };
}

// Either may be missing.
export function mergeCells(a, b) {
  if (!a || !b) return a ?? b;
  const [first, second] = [a, b].map(({ best }) => best.loss ?? Infinity);
  const isFirst = first < second || (first === second && a.best.number < b.best.number);
  return { best: (isFirst ? a : b).best, count: a.count + b.count, diverged: a.diverged + b.diverged };
}

export function describeCell({ best, count, diverged }) {
  const others = `\nthe best of ${number(count)} here; ${diverged ? number(diverged) : "none"} diverged`;
  return describe(best) + (count > 1 ? others : "");
}
