// The best loss at each value of each setting, family by family.
import { labelledAxis, scaleAxis } from "../toolkit/axes.js";
import { data } from "../toolkit/data.js";
import { add, section } from "../toolkit/elements.js";
import { choose } from "../toolkit/menus.js";
import { extent } from "../toolkit/numbers.js";
import { COLOURS, dots, line, plot, RED } from "../toolkit/plots.js";
import { describeCell, readCell } from "./cells.js";
import { compare } from "./comparison.js";
import { showHeatMaps } from "./heat_maps.js";
import { lossCeiling } from "./learners.js";

// Values that span this factor, and crowd at the low end, are drawn on a log scale.
const WIDE = 20;

// Where each of a setting's values stands, and the axis for that.
function placesOf({ name, is_numeric, profile }) {
  const values = profile.map(([value]) => value);
  const [least, next, most] = [values[0], values[1], values.at(-1)];
  // Forgetting factors crowd against 1, and a penalty of 0 has no place on a log scale.
  const isCrowded = (least >= 0.5 && most <= 1) || (least === 0 && most / next >= WIDE);
  if (!is_numeric || isCrowded || values.length < 4) {
    return [
      [...values.keys()],
      labelledAxis(
        name,
        profile.map(([, label]) => label),
      ),
    ];
  }
  const isGeometric = least > 0 && most / least >= WIDE && values[values.length >> 1] < most / 3;
  return [values, isGeometric ? scaleAxis(name, values) : { title: name }];
}

function drawProfile(parent, axis) {
  const [places, x] = placesOf(axis);
  const cells = axis.profile.map(([, , cell]) => readCell(cell));
  const losses = cells.map(({ best }) => best.loss);
  const [best, worst] = extent(losses);
  const top = Math.min(worst, lossCeiling(best));
  const picking = { customdata: cells.map((cell) => cell.best.number), hover: cells.map(describeCell) };
  const marker = { size: axis.is_numeric ? 5 : 9, color: COLOURS[0] };
  const lost = losses.map((loss) => (loss == null ? (Number.isFinite(top) ? top : 0) : null));
  const traces = [
    line("", places, losses, COLOURS[0], { ...picking, marker, mode: axis.is_numeric ? "lines+markers" : "markers" }),
    dots("", places, lost, RED, { ...picking, marker: { symbol: "x", size: 7 } }),
  ];
  plot(parent, traces, { x, y: scaleAxis(`best ${data.loss_name}`, [best, top]), height: 240, onPick: compare });
}

export function showSettings() {
  if (!data.sensitivities.length || data.winner == null) return;
  const part = section(
    "Score against settings",
    "Each point or cell is the best learner there, over all the other settings; click it to see its curve. " +
      "A red cross marks a value at which every learner diverged.",
  );
  const draw = (holder, sensitivity) => {
    const plots = add(holder, "div", null, "plots");
    for (const axis of sensitivity.axes) drawProfile(plots, axis);
    showHeatMaps(holder, sensitivity);
  };
  choose(part, "Family", data.sensitivities, draw, ({ family }) => family);
}
