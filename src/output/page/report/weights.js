// The weights over time.
import { countAxis, padded, scaleAxis, usualExtent } from "../toolkit/axes.js";
import { data } from "../toolkit/data.js";
import { add, section } from "../toolkit/elements.js";
import { choose, paged, sayIfCut } from "../toolkit/menus.js";
import { band, COLOURS, line, plot } from "../toolkit/plots.js";
import { reach, traced } from "./traces.js";

// The start of a run is drawn again on a log scale, where it has room.
function drawWeights(parent, rows, weights, title) {
  const traces = weights.flatMap((weight, at) => {
    const colour = COLOURS[at % COLOURS.length];
    const bands = weight.deviations ? [band(weight.name, rows, reach(weight, -2), reach(weight, 2), colour)] : [];
    return [...bands, line(weight.name, rows, weight.means, colour, { width: 1.5 })];
  });
  // The prior's band would flatten everything after it.
  const rangeAfter = (first) => {
    const later = (values) => values.filter((_, at) => rows[at] >= first);
    const spans = weights.flatMap((weight) => [-2, 2].flatMap((times) => usualExtent(later(reach(weight, times)))));
    return padded([Math.min(...spans), Math.max(...spans)]);
  };
  const plots = add(parent, "div", null, "plots");
  const last = rows.at(-1);
  const early = { ...scaleAxis("rows learned, on a log scale", [1, last]), hoverformat: ",d" };
  plot(plots, traces, { x: countAxis("rows learned"), y: { title, range: rangeAfter(last / 16) } });
  const positive = traces.map((trace) => ({ ...trace, x: trace.x.map((row) => Math.max(row, 0.5)) }));
  plot(plots, positive, { x: early, y: { title, range: rangeAfter(Math.min(last, 16)) } });
}

export function showWeights() {
  if (!traced.length) return;
  const part = section(
    "Weights over time",
    "On the features as scaled, the largest first. Bands are two posterior standard deviations. " +
      "Intercepts are apart, since they are often far larger.",
  );
  sayIfCut(part, traced, data.traces.count, "traced learners");
  choose(part, "Learner", traced, (holder, { rows, weights, weight_count }) => {
    sayIfCut(holder, weights, weight_count, "weights");
    for (const [title, own] of Map.groupBy(
      weights.toSorted((a, b) => a.is_intercept - b.is_intercept),
      kindOf,
    )) {
      paged(holder, `Which ${title}s`, own, COLOURS.length, (inner, shown) => drawWeights(inner, rows, shown, title));
    }
  });
}

function kindOf({ is_intercept }) {
  return is_intercept ? "intercept" : "weight";
}
