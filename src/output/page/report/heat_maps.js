// Heat maps of the loss over two settings, one for each value of a third.
import { labelledAxis } from "../toolkit/axes.js";
import { data } from "../toolkit/data.js";
import { add, aside } from "../toolkit/elements.js";
import { choose, paged } from "../toolkit/menus.js";
import { counted, evenSteps, extent, number, tickLabels } from "../toolkit/numbers.js";
import { dots, plot, RED } from "../toolkit/plots.js";
import { describeCell, mergeCells, readCell } from "./cells.js";
import { compare } from "./comparison.js";
import { lossCeiling } from "./learners.js";

// Viridis, from the best loss to the worst.
const SHADES = ["#fde725", "#90d743", "#35b779", "#21918c", "#31688e", "#443983", "#440154"];
// Shades go from 0 to 1, and this is that of a cell in which every learner diverged.
const DIVERGED_SHADE = 2;
const SHADE_SCALE = [...SHADES.map((shade, at) => [at / (SHADES.length - 1) / DIVERGED_SHADE, shade]), [1, RED]];
const MAPS_AT_ONCE = 6;

// Takes losses to shades and back. The root and the logarithm spend most colours near the best.
function shading(losses) {
  const [best, worst] = extent(losses);
  const span = Math.min(worst, lossCeiling(best)) - best;
  const unit = Math.abs(best) || span / 100 || 1;
  const top = Math.log1p(span / unit);
  return {
    shade: (loss) =>
      loss == null ? DIVERGED_SHADE : Math.sqrt(Math.min(Math.log1p((loss - best) / unit) / top || 0, 1)),
    loss: (shade) => best + unit * Math.expm1(shade * shade * top),
  };
}

function addColourKey(parent, { loss }) {
  aside(parent, `The ${data.loss_name}. Red: every learner there diverged. A red dot: some did. Blank: not tried.`);
  const key = add(parent, "div", null, "colour-key");
  key.style.backgroundImage = `linear-gradient(to right, ${SHADES})`;
  for (const label of tickLabels(evenSteps(0, 1, 4).map(loss))) add(key, "span", label);
}

function drawMap(parent, cells, [across, up], { shade }, title) {
  const grid = up.labels.map(() => across.labels.map(() => null));
  for (const { bins, cell } of cells) {
    const [row, column] = [bins[up.place], bins[across.place]];
    grid[row][column] = mergeCells(grid[row][column], cell);
  }
  const each = (of, blank = null) => grid.map((row) => row.map((cell) => (cell ? of(cell) : blank)));
  const map = {
    type: "heatmap",
    z: each(({ best }) => shade(best.loss)),
    customdata: each(({ best }) => best.number),
    hover: each(describeCell, ""),
    hoverongaps: false,
    zmin: 0,
    zmax: DIVERGED_SHADE,
    colorscale: SHADE_SCALE,
    showscale: false,
  };
  const mixed = grid.flatMap((row, y) =>
    row.flatMap((cell, x) => (cell?.diverged && cell.best.loss != null ? { x, y } : [])),
  );
  const size = Math.max(2, Math.min(7, 160 / Math.max(across.labels.length, up.labels.length)));
  const marks = dots(
    "",
    mixed.map(({ x }) => x),
    mixed.map(({ y }) => y),
    RED,
    { marker: { size }, hoverinfo: "skip" },
  );
  const { count, diverged } = cells.map(({ cell }) => cell).reduce(mergeCells);
  const caption = `${title}${counted(count, "learner")}, ${diverged ? number(diverged) : "none"} diverged`;
  const [x, y] = [across, up].map(({ name, labels }) => labelledAxis(name, labels));
  plot(parent, [map, marks], { x, y, caption, onPick: compare });
}

// `split` is the setting that has a map for each value, if any has.
function drawMaps(parent, cells, pair, split) {
  const shades = shading(cells.map(({ cell }) => cell.best.loss));
  const groups = Map.groupBy(cells, ({ bins }) => (split ? (bins[split.place] ?? Infinity) : 0));
  const bins = [...groups.keys()].sort((a, b) => a - b);
  const title = (bin) => {
    if (!split) return "";
    return bin === Infinity
      ? `no ${split.name}: `
      : `${split.name}${split.is_pooled ? " near " : "="}${split.labels[bin]}: `;
  };
  paged(parent, "Maps", bins, MAPS_AT_ONCE, (holder, shown) => {
    addColourKey(holder, shades);
    const plots = add(holder, "div", null, "plots");
    for (const bin of shown) drawMap(plots, groups.get(bin), pair, shades, title(bin));
  });
}

// The settings that could split the maps, with null for none. The first is the default: a choice
// among words, which changes a map most, or else a number with few values.
function splits(others) {
  const few = others.filter(({ labels }) => labels.length <= MAPS_AT_ONCE);
  return [...new Set([...few.filter((axis) => !axis.is_numeric), ...few, null, ...others])];
}

export function showHeatMaps(parent, sensitivity) {
  const axes = sensitivity.axes.map((axis, place) => ({ ...axis, place })).filter(({ labels }) => labels.length > 1);
  const cells = sensitivity.cells.map(([bins, cell]) => ({ bins, cell: readCell(cell) }));
  const cellsOf = (pair) => cells.filter(({ bins }) => pair.every(({ place }) => bins[place] != null));
  const pairs = axes.flatMap((up, at) => axes.slice(0, at).map((across) => [across, up]));
  const drawable = pairs.filter((pair) => cellsOf(pair).some(({ cell }) => cell.best.loss != null));
  if (!drawable.length) return;
  const drawPair = (holder, pair) => {
    const others = axes.filter((axis) => !pair.includes(axis));
    const draw = (inner, split) => drawMaps(inner, cellsOf(pair), pair, split);
    if (!others.length) return draw(holder, null);
    choose(holder, "A map for each", splits(others), draw, (split) => split?.name ?? "(one map for all)");
  };
  choose(parent, "Heat map", drawable, drawPair, ([across, up]) => `${across.name} and ${up.name}`);
}
