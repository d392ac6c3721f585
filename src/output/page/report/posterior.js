// A classifier batch by batch: the posterior of each weight, and the decision boundary.
import { data } from "../toolkit/data.js";
import { add, aside, section } from "../toolkit/elements.js";
import { choose, paged, slide } from "../toolkit/menus.js";
import { counted, evenSteps, extent, number } from "../toolkit/numbers.js";
import { COLOURS, line, plot } from "../toolkit/plots.js";
import { drawBoundary } from "./boundary.js";
import { reach, traced } from "./traces.js";

const DENSITIES = 11;
const WEIGHTS_AT_ONCE = 6;

function isBayesian({ family }) {
  return family === "laplace";
}

// The start, and the points by which the weights had moved.
function updates({ rows, weights }) {
  return [...rows.keys()].filter((at) => !at || weights.some(({ means }) => means[at] !== means[at - 1]));
}

function afterRows(rows) {
  return rows ? `after ${counted(rows, "row")}` : "before any row";
}

function drawDensities(parent, weight, rows, points) {
  const steps = evenSteps(-4, 4, 81);
  const traces = points.map((at, order) => {
    const [mean, deviation] = [weight.means[at], weight.deviations[at]];
    const heights = steps.map((z) => Math.exp((-z * z) / 2) / deviation / Math.sqrt(2 * Math.PI));
    const isLast = order === points.length - 1;
    const style = { width: isLast ? 2.5 : 1.2, opacity: isLast ? 1 : 0.25 + (0.6 * order) / points.length };
    return line(
      afterRows(rows[at]),
      steps.map((z) => mean + z * deviation),
      heights,
      COLOURS[isLast ? 1 : 0],
      style,
    );
  });
  // The widest, which come first, would squeeze the rest into a spike.
  const narrower = points.slice(points.length / 3);
  const range = extent([-3, 3].flatMap((times) => narrower.map((at) => reach(weight, times)[at])));
  plot(parent, traces, { x: { title: weight.name, range }, y: { title: "density" }, height: 220, legend: false });
}

function drawUpdate(parent, trace, weights, points) {
  const last = points.at(-1);
  if (trace.boundaries?.[last].coefficients.length) {
    const rows = counted(data.traces.sample.length, "row");
    aside(parent, `The probability of each class, under the first ${rows}. Pale points were still to come.`);
    drawBoundary(parent, trace.boundaries[last], trace.rows[last]);
  }
  if (!isBayesian(trace)) return;
  const drawn = [...new Set(evenSteps(0, points.length - 1, DENSITIES).map((at) => points[Math.round(at)]))];
  const which = drawn.length < points.length ? `${drawn.length - 1} earlier ones` : "the earlier ones";
  aside(parent, `Each weight's posterior density, on the features as scaled, in orange; and ${which}, in blue.`);
  const plots = add(parent, "div", null, "plots");
  for (const weight of weights) drawDensities(plots, weight, trace.rows, drawn);
}

export function showPosterior() {
  const classifiers = traced.filter((trace) => isBayesian(trace) || trace.boundaries);
  if (!classifiers.length) return;
  const title = classifiers.some(isBayesian) ? "Posterior" : "Decision boundary";
  const part = section(title, "Move the slider to follow the learner from batch to batch.");
  const draw = (holder, trace) => {
    const points = updates(trace);
    paged(holder, "Weights", trace.weights, WEIGHTS_AT_ONCE, (inner, weights) => {
      const drawUpTo = (innermost, last) =>
        drawUpdate(
          innermost,
          trace,
          weights,
          points.filter((at) => at <= last),
        );
      slide(inner, "Rows learned", points, drawUpTo, (at) => number(trace.rows[at]));
    });
  };
  choose(
    part,
    "Learner",
    classifiers.toSorted((a, b) => isBayesian(b) - isBayesian(a)),
    draw,
  );
}
