// The sections on the best models themselves: probabilities, weights, posteriors and dynamics.
"use strict";

const DIAGONAL = line("ideal", [0, 1], [0, 1], GREY, { line: { dash: "dash", width: 1 } });
const DRAWN_WEIGHTS = 8;

function probabilities() {
  if (!data.quality.length) return;
  const part = section("Probabilities", "From a second pass by the leaders. On the diagonal, a predicted probability is the share of such rows that come true.");
  table(part, ["learner", "AUC", "Brier score", "calibration error"],
    data.quality.map((quality, at) => [data.leaders[at], quality.auc, quality.brier, quality.calibration_error]));
  plot(part, [DIAGONAL, ...data.quality.map(({ calibration }, at) =>
    line(data.leaders[at], calibration.map((bin) => bin[1]), calibration.map((bin) => bin[2]), COLOURS[at], { mode: "lines+markers" }))],
  { x: { title: "predicted probability" }, y: { title: "share that came true" }, height: 380 });
}

function weightNames() {
  const { features, targets, classes } = data.names;
  const inputs = data.intercept ? [...features, "intercept"] : features;
  const outputs = Math.round(data.traces[0].weights[0].length / inputs.length);
  return outputs === 1 ? inputs : (classes.length ? classes : targets).flatMap((output) => inputs.map((name) => `${output}: ${name}`));
}

// Up to `count` points of a trace at which the weights had moved, dense at the start.
function moments(trace, count) {
  const moved = trace.rows.flatMap((_, at) => (at && String(trace.weights[at]) !== String(trace.weights[at - 1]) ? at : []));
  if (moved.length <= count) return moved;
  return [...new Set(Array.from({ length: count }, (_, at) => moved[Math.round(moved.length ** (at / (count - 1))) - 1]))];
}

function shade(at, all) {
  return `hsl(214, 72%, ${82 - (57 * (at + 1)) / all.length}%)`;
}

function densities(parent, trace, weight, name) {
  const points = moments(trace, 10);
  const reach = (at, times) => trace.weights[at][weight] + times * trace.sd[at][weight];
  const lines = points.map((at, order) => {
    const steps = Array.from({ length: 81 }, (_, step) => step / 10 - 4);
    const y = steps.map((z) => Math.exp((-z * z) / 2) / trace.sd[at][weight] / Math.sqrt(2 * Math.PI));
    return line(`after ${trace.rows[at]} rows`, steps.map((z) => reach(at, z)), y, shade(order, points));
  });
  const ends = points.slice(points.length > 2 ? 1 : 0).flatMap((at) => [reach(at, -3), reach(at, 3)]);
  plot(parent, lines, { x: { title: name, range: [Math.min(...ends), Math.max(...ends)] }, y: { title: "density" }, height: 230, showlegend: false });
}

function boundaries(parent, trace) {
  const span = (column) => {
    const values = data.sample.map((row) => row[column]);
    const pad = 0.05 * (Math.max(...values) - Math.min(...values));
    return [Math.min(...values) - pad, Math.max(...values) + pad];
  };
  const [x, y, points] = [span(0), span(1), moments(trace, 10)];
  const classes = data.names.classes.map((name, label) => {
    const rows = data.sample.filter((row) => row[2] === label);
    return { name: plain(`class ${name}`), mode: "markers", x: rows.map((row) => row[0]), y: rows.map((row) => row[1]), marker: { size: 6, color: COLOURS[1 + label], opacity: 0.7 } };
  });
  const lines = points.map((at, order) => {
    const [a, b, c] = trace.coefficients[at];
    const flat = Math.abs(b * (y[1] - y[0])) > Math.abs(a * (x[1] - x[0]));
    const ends = flat ? [x, x.map((value) => -(c + a * value) / b)] : [y.map((value) => -(c + b * value) / a), y];
    return line(`after ${trace.rows[at]} rows`, ...ends, shade(order, points), { showlegend: order === 0 || order === points.length - 1 });
  });
  add(parent, "p", "The decision boundary from update to update; darker is later.", "aside");
  plot(parent, [...classes, ...lines], { x: { title: data.names.features[0], range: x }, y: { title: data.names.features[1], range: y }, height: 420 });
}

function weights() {
  if (!data.traces.length) return;
  const names = weightNames();
  const part = section("Weights over time", `The largest weights, on the features as scaled. Bands are two posterior standard deviations.`);
  choose(part, "Learner", data.traces.map(({ name }) => name), (holder, index) => {
    const trace = data.traces[index];
    const size = (weight) => Math.abs(trace.weights.at(-1)[weight]);
    const shown = [...names.keys()].sort((a, b) => size(b) - size(a)).slice(0, DRAWN_WEIGHTS).sort((a, b) => a - b);
    const along = (weight, times) => trace.weights.map((weights, at) => weights[weight] + times * (trace.sd[at][weight] ?? 0));
    const traces = shown.flatMap((weight, at) => [
      ...(trace.sd[0].length ? band("", trace.rows, along(weight, -2), along(weight, 2), COLOURS[at], { showlegend: false, legendgroup: at }) : []),
      line(names[weight], trace.rows, along(weight, 0), COLOURS[at], { legendgroup: at, line: { width: 1.5 } }),
    ]);
    // The prior's band would flatten everything after it.
    const later = shown.flatMap((weight) => [-2, 2].flatMap((times) => along(weight, times).slice(trace.rows.length >> 3)));
    const [low, high] = [Math.min(...later), Math.max(...later)];
    plot(holder, traces, { x: { title: "rows learned", tickformat: ",d" }, y: { title: "weight", range: [low - 0.1 * (high - low), high + 0.1 * (high - low)] }, height: 400 });
    if (trace.family === "laplace") {
      add(holder, "p", "Each weight's posterior density from update to update; darker is later.", "aside");
      const plots = add(holder, "div", null, "plots");
      shown.forEach((weight) => densities(plots, trace, weight, names[weight]));
    }
    if (data.sample.length && trace.coefficients[0].length) boundaries(holder, trace);
  });
}

function dynamics() {
  if (!data.dynamics) return;
  const { rollouts, by_dimension, no_change, by_disagreement, levels, coverage } = data.dynamics;
  const names = data.names.targets;
  table(section("One-step error of the best ensemble"), ["dimension", "mse", "no change", "share of that"],
    names.map((name, at) => [name, by_dimension[at], no_change[at], no_change[at] ? by_dimension[at] / no_change[at] : null]));
  if (rollouts) {
    const part = section("Rollouts", `Open loop under the logged actions, from ${rollouts.starts} starts that it had not learned.`);
    const ways = ["by the mean", "one head per trajectory", "a head drawn at each step"];
    plot(part, [...ways.map((name, at) => line(name, rollouts.steps, rollouts.errors[at], COLOURS[at])), line("no change", rollouts.steps, rollouts.no_change, GREY, { line: { dash: "dash" } })],
      { x: { title: "horizon, in steps" }, y: { title: "mse", type: "log" } });
    add(part, "p", "One rollout by the mean (blue) over the true trajectory (grey).", "aside");
    const plots = add(part, "div", null, "plots");
    rollouts.example.forEach((path, at) => plot(plots, [line("true", rollouts.steps, rollouts.truth[at], GREY), line("rollout", rollouts.steps, path, COLOURS[0])],
      { x: { title: "step" }, y: { title: names[at] }, height: 190, showlegend: false }));
  }
  const part = section("Does it know when it is wrong?", "Rows grouped by the heads' disagreement, with larger dots for more rows; and how often the truth fell inside each interval.");
  const plots = add(part, "div", null, "plots");
  const most = Math.max(...by_disagreement.map((bin) => bin[0]));
  if (by_disagreement.length) {
    plot(plots, [{ mode: "markers", name: "", x: by_disagreement.map((bin) => bin[1]), y: by_disagreement.map((bin) => bin[2]),
      marker: { color: COLOURS[0], size: by_disagreement.map((bin) => 4 + 16 * Math.sqrt(bin[0] / most)) } }],
    { x: { title: "disagreement", type: "log", dtick: 1 }, y: { title: "squared error", type: "log" } });
  }
  plot(plots, [DIAGONAL, line("found", levels, coverage, COLOURS[0], { mode: "lines+markers" })],
    { x: { title: "interval", range: [0.4, 1.01] }, y: { title: "coverage", range: [Math.min(0.4, ...coverage) - 0.02, 1.01] } });
}

probabilities();
weights();
dynamics();
add(section("The whole run"), "code", data.command);
