// The learners that the page holds, by their numbers in summary.csv.
import { data, unpack } from "../toolkit/data.js";
import { number } from "../toolkit/numbers.js";

const listed = data.learners;
const places = new Map();
listed.numbers.forEach((own, place) => {
  for (const seed of [own, ...(listed.seeds[place]?.numbers ?? [])]) places.set(seed, place);
});

export const listedCount = places.size;
export const scoreName = data.scores[data.ranked_by];

// Undefined if the page had no room for it. Any of a setting's seeds gives their mean.
export function learner(wanted) {
  const place = places.get(wanted);
  if (place === undefined) return undefined;
  const seeds = listed.seeds[place];
  return {
    number: listed.numbers[place],
    settings: listed.settings[place],
    name: `${listed.numbers[place]}: ${listed.settings[place]}`,
    scores: listed.scores[place],
    loss: listed.losses[place],
    frozen: listed.frozen[place],
    divergedAt: listed.diverged_at[place],
    curve: () => unpack(listed.curves[place], listed.curve_unit),
    seedBand: () => seeds && [seeds.lowest, seeds.highest].map((edge) => unpack(edge, listed.curve_unit)),
  };
}

export function allLearners() {
  return listed.numbers.map(learner);
}

// What a point that stands for a learner says when it is pointed at.
export function describe({ number: own, settings, scores, divergedAt }) {
  const result =
    divergedAt == null ? `${scoreName} ${number(scores[data.ranked_by])}` : `diverged at row ${divergedAt}`;
  return `learner ${own}\n${settings}\n${result}`;
}

// A table's columns for the learner whose number each row has as `learner`.
export function learnerColumns() {
  const settings = (row) => {
    const { settings, divergedAt } = learner(row.learner);
    return divergedAt == null ? settings : `${settings} (diverged at row ${divergedAt})`;
  };
  return [
    { head: "learner", value: (row) => row.learner, show: String, picks: true },
    { head: "settings", value: settings, wraps: true },
  ];
}

export function scoreColumns(scores = (row) => learner(row.learner).scores) {
  return data.scores.map((head, at) => ({ head, value: (row) => scores(row)[at] }));
}

// Losses far worse than the baselines' are all alike, so scales that start at `best` stop here.
export function lossCeiling(best) {
  const baseline = data.worst_baseline_loss ?? Infinity;
  if (best > 0) return 2 * Math.max(best, Math.min(baseline, 1e3 * best));
  return best + (2 * Math.abs(baseline - best) || Infinity);
}
