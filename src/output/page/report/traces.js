// The learners whose weights were recorded over time.
import { data, unpack } from "../toolkit/data.js";
import { learner } from "./learners.js";

export const traced = data.traces.drawn.map((trace) => ({
  ...trace,
  name: `${trace.learner}: ${learner(trace.learner).settings}`,
  weights: trace.weights.map(({ means, deviations, ...weight }) => ({
    ...weight,
    means: unpack(means),
    deviations: deviations && unpack(deviations),
  })),
}));

// A weight's mean plus so many of its deviations, at each point.
export function reach({ means, deviations }, times) {
  return means.map((mean, at) => (mean == null ? null : mean + times * (deviations?.[at] ?? 0)));
}
