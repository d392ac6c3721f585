// The winner's last predictions, against what happened.
import { countAxis, padded, usualExtent } from "../toolkit/axes.js";
import { data } from "../toolkit/data.js";
import { aside, section } from "../toolkit/elements.js";
import { choose, sayIfCut } from "../toolkit/menus.js";
import { counted, extent, number } from "../toolkit/numbers.js";
import { band, COLOURS, dots, GREY, line, plot } from "../toolkit/plots.js";

// More rows at once would blur into a ribbon.
const FIRST_VIEW_ROWS = 250;

// Times or rows, and their axis.
function moments({ rows, times }) {
  if (times.length && times.every((time) => /^\d{4}-\d\d/.test(time))) {
    return [times, { title: "time", type: "date", hoverformat: "" }];
  }
  const isNumeric = times.length && times.every((time) => Number.isFinite(Number(time)));
  return isNumeric ? [times.map(Number), { title: "time", hoverformat: "~f" }] : [rows, countAxis("row")];
}

function drawNumbers(parent, [x, axis], { name, actual, predicted, half_widths }) {
  const edge = (sign) =>
    predicted.map((value, at) => (half_widths[at] == null ? null : value + sign * half_widths[at]));
  const traces = [
    band("95% interval", x, edge(-1), edge(1), COLOURS[0]),
    dots("actual", x, actual, COLOURS[1], { marker: { size: 3.5 } }),
    line("predicted", x, predicted, COLOURS[0], { width: 1.2 }),
  ];
  const drawLast = (holder, count) => {
    const last = (values) => values.slice(-count);
    const range = padded(extent([...last(actual), ...usualExtent([...last(edge(-1)), ...last(edge(1))])]));
    const y = { title: name, range, hoverformat: ",.8~g" };
    plot(holder, traces, { x: { ...axis, range: [x.at(-count), x.at(-1)] }, y, height: 380 });
  };
  if (x.length <= FIRST_VIEW_ROWS) drawLast(parent, x.length);
  else choose(parent, "Rows", [FIRST_VIEW_ROWS, x.length], drawLast, (count) => `the last ${number(count)}`);
  const judged = [...x.keys()].filter((at) => actual[at] != null && half_widths[at] != null);
  const inside = judged.filter((at) => Math.abs(actual[at] - predicted[at]) <= half_widths[at]);
  if (judged.length) {
    const share = ((100 * inside.length) / judged.length).toFixed(1);
    aside(
      parent,
      `Each interval comes from the errors before it. They hold ${share}% of the ${counted(judged.length, "target")}.`,
    );
  }
}

function drawClasses(parent, [x, axis], { actual, predicted }) {
  const { classes } = data;
  const traces = classes.map((name, label) => {
    const own = (values) => values.filter((_, at) => actual[at] === label);
    return dots(`actually ${name}`, own(x), own(predicted), COLOURS[label % COLOURS.length], { marker: { size: 4 } });
  });
  const title = data.second_pass.is_binary ? `probability of ${classes[1]}` : "probability of the actual class";
  const half = { type: "line", xref: "paper", x0: 0, x1: 1, y0: 0.5, y1: 0.5, line: { color: GREY, width: 1 } };
  plot(
    parent,
    traces.filter((trace) => trace.x.length),
    { x: axis, y: { title, range: [-0.03, 1.03] }, shapes: [half] },
  );
}

export function showPredictions() {
  const { predictions } = data.second_pass;
  if (!predictions.rows.length) return;
  const part = section(
    "Predictions",
    `What the winner predicted for the last ${counted(predictions.rows.length, "row")}, each before it was learned.`,
  );
  const targets = predictions.targets.map((target, at) => ({ ...target, name: data.targets[at] }));
  const draw = (holder, target) =>
    (data.classes.length ? drawClasses : drawNumbers)(holder, moments(predictions), target);
  if (targets.length === 1) return draw(part, targets[0]);
  sayIfCut(part, targets, data.targets.length, "targets");
  choose(part, "Target", targets, draw);
}
