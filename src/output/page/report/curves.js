// The loss in each window of rows.
import { countAxis, scaleAxis, usualExtent } from "../toolkit/axes.js";
import { data } from "../toolkit/data.js";
import { section } from "../toolkit/elements.js";
import { band, COLOURS, GREY, line, plot } from "../toolkit/plots.js";
import { learner } from "./learners.js";

const DASHES = ["dash", "dot", "dashdot"];
// More would hide each other, so the rest wait in the legend.
const FIRST_CURVES = 5;
const windowEnds = data.curves.window_ends;

// A learner's curve, in a band from the lowest of its seeds to the highest.
export function curveTraces({ name, curve, seedBand }, colour, width) {
  const edges = seedBand();
  const bands = edges ? [band(name, windowEnds, ...edges, colour)] : [];
  return [...bands, line(name, windowEnds, curve(), colour, { width })];
}

// The lines set the scale, since a band may reach far beyond them.
export function curveAxes(traces) {
  const losses = traces.flatMap(({ fill, y }) => (fill ? [] : y));
  return { x: countAxis("scored rows"), y: scaleAxis(data.curves.name, losses, usualExtent) };
}

function laterHalf(row) {
  const font = { size: 11, color: GREY };
  const label = { text: " later half", textposition: "end", xanchor: "left", yanchor: "top", textangle: 0, font };
  return { type: "line", x0: row, x1: row, yref: "paper", y0: 0, y1: 1, line: { color: GREY, width: 1 }, label };
}

export function showCurves() {
  if (data.winner == null || !windowEnds.length) return;
  const { name, baselines, spread, early_rows } = data.curves;
  const notable = data.leaderboard.filter((row) => row.competes && (row.is_notable || row.rank <= 2));
  const numbers = new Set([data.winner, data.to_freeze ?? data.winner, ...notable.map((row) => row.learner)]);
  const learners = [...numbers].map(learner).filter(({ loss }) => loss != null);
  const seeds = learners.some(({ seedBand }) => seedBand()) ? " A coloured band spans a setting's seeds." : "";
  const part = section(
    "Error over time",
    `The ${name} in each window of scored rows, for the winner and other notable learners. ` +
      `Drag to zoom and double-click to go back; press a name to hide or show its line.${seeds}`,
  );
  const quartiles = [0, 1].map((at) => spread.map((both) => both[at]));
  const traces = [
    ...(spread.length ? [band("middle half of all learners", windowEnds, ...quartiles, GREY)] : []),
    ...baselines.map(({ name, curve }, at) =>
      line(name, windowEnds, curve, GREY, { width: 1.3, dash: DASHES[at % DASHES.length] }),
    ),
    ...learners.flatMap((own, at) => {
      const drawn = curveTraces(own, COLOURS[at % COLOURS.length], at ? 1.2 : 2.4);
      return drawn.map((trace) => ({ ...trace, zorder: at ? 0 : 1, visible: at < FIRST_CURVES }));
    }),
  ];
  plot(part, traces, { ...curveAxes(traces), height: 420, shapes: early_rows ? [laterHalf(early_rows)] : [] });
}
