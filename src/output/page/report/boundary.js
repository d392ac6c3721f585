// A classifier's decision boundary over two features, with its uncertainty.
import { padded } from "../toolkit/axes.js";
import { data } from "../toolkit/data.js";
import { evenSteps, extent } from "../toolkit/numbers.js";
import { COLOURS, dots, GREY, line, plot } from "../toolkit/plots.js";

const GRID_STEPS = 61;
const NORMAL_95 = 1.96;

// The logit's mean and variance at a point. Without a posterior the variance is 0.
function logitAt({ coefficients, covariance }, x, y) {
  const inputs = [x, y, 1];
  const dot = (values) => inputs.reduce((sum, input, at) => sum + input * values[at], 0);
  const variance = covariance ? dot([0, 3, 6].map((row) => dot(covariance.slice(row)))) : 0;
  return { mean: dot(coefficients), variance: Math.max(variance, 0) };
}

// Averaged over the posterior, by MacKay's approximation.
function probability({ mean, variance }) {
  return 1 / (1 + Math.exp(-mean / Math.sqrt(1 + (Math.PI * variance) / 8)));
}

// `boundary` is as it stood after `rows` rows.
export function drawBoundary(parent, boundary, rows) {
  const { sample, sample_names } = data.traces;
  const ranges = [0, 1].map((feature) => padded(extent(sample.map((row) => row[feature]))));
  const [x, y] = ranges.map((range) => evenSteps(...range, GRID_STEPS));
  const logits = y.map((up) => x.map((across) => logitAt(boundary, across, up)));
  const surface = (of) => ({ x, y, z: logits.map((row) => row.map(of)), showscale: false });
  const edge = (name, deviations, style) => ({
    ...line(name, x, y, GREY, style),
    ...surface(({ mean, variance }) => mean + deviations * Math.sqrt(variance)),
    type: "contour",
    contours: { coloring: "none", start: 0, end: 0, size: 1 },
    hoverinfo: "skip",
  });
  const shading = {
    ...surface(probability),
    type: "heatmap",
    hover: logits.map((row) =>
      row.map((logit) => `probability of ${data.classes[1]}: ${probability(logit).toFixed(3)}`),
    ),
    zsmooth: "best",
    zmin: 0,
    zmax: 1,
    colorscale: [
      [0, COLOURS[0]],
      [0.5, "#fff"],
      [1, COLOURS[1]],
    ],
    opacity: 0.3,
  };
  const points = data.classes.map((name, label) => {
    const own = sample.flatMap(([across, up, actual], at) => (actual === label ? { across, up, at } : []));
    const marker = { size: 5, opacity: own.map(({ at }) => (at < rows ? 0.9 : 0.2)) };
    return dots(
      name,
      own.map(({ across }) => across),
      own.map(({ up }) => up),
      COLOURS[label],
      { marker },
    );
  });
  const sides = boundary.covariance ? [-NORMAL_95, NORMAL_95] : [];
  const edges = sides.map((deviations) => edge("its 95% band", deviations, { dash: "dash", width: 1.5 }));
  const [across, up] = ranges.map((range, at) => ({ title: sample_names[at], range, showgrid: false }));
  plot(parent, [shading, ...points, edge("boundary", 0, { width: 2.5 }), ...edges], { x: across, y: up, height: 400 });
}
