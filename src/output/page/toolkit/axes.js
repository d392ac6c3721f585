// Kinds of axis. One with `ticks(range, room)` places its own labels, again after each zoom.
// `room(labels)` is how many such labels fit along it.
import { extent, tickLabels } from "./numbers.js";

// Round values within a power of ten, from the most crowded.
const LEADING_DIGITS = [
  [1, 1.5, 2, 3, 5, 7],
  [1, 2, 5],
  [1, 3],
];
// So few labels are slanted if need be, and none is left out.
const FEW_LABELS = 8;

// From `low` to `high`, with some room at both ends.
export function padded([low, high], share = 0.06) {
  const pad = share * (high - low || Math.abs(high) || 1);
  return [low - pad, high + pad];
}

// The span of some values, without the few that would flatten the rest.
export function usualExtent(values) {
  const sorted = values.filter(Number.isFinite).sort((a, b) => a - b);
  const [low, high] = [0.02, 0.98].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
  const reach = (high - low) / 4 || Infinity;
  return [Math.max(sorted[0], low - reach), Math.min(sorted.at(-1), high + reach)];
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

// No more than `most` round values between two powers of ten.
function roundValues([low, high], most) {
  const within = (value) => value >= 10 ** low && value <= 10 ** high;
  const span = high - low;
  if (span < 0.45) {
    const least = (10 ** high - 10 ** low) / most / Math.min(1, 2 * 10 ** -span);
    const step = [1, 2, 5, 10].map((size) => size * 10 ** Math.floor(Math.log10(least))).find((size) => size >= least);
    return multiples(10 ** low, 10 ** high, step);
  }
  const leading = LEADING_DIGITS.find((digits) => 1.2 * digits.length * span <= most) ?? [1];
  const powers = multiples(Math.floor(low), high, Math.ceil(span / most));
  return powers.flatMap((power) => leading.map((digit) => Number(`${digit}e${power}`))).filter(within);
}

function logTicks(range, room) {
  const label = (most) => {
    const values = roundValues(range, Math.max(most, 3));
    // One label gives no scale. Past a double's digits, no finer ones exist.
    if (values.length < 2 && most < 10) return label(most + 1);
    return { values, labels: tickLabels(values) };
  };
  return label(room(label(4).labels));
}

// For losses and rates: logarithmic, unless some value is 0 or less and would fall off it.
export function scaleAxis(title, values, span = extent) {
  const finite = values.filter(Number.isFinite);
  if (!finite.length) return { title };
  if (finite.some((value) => value <= 0)) return { title, range: padded(span(finite)) };
  return { title, type: "log", range: padded(span(finite.map(Math.log10))), ticks: logTicks };
}

// For things that stand at 0, 1, 2 and so on.
export function labelledAxis(title, labels) {
  const last = labels.length - 1;
  const ticks = ([a, b], room) => {
    const [low, high] = [Math.max(Math.min(a, b), 0), Math.min(Math.max(a, b), last)];
    const step = Math.max(1, Math.ceil((high - low + 1) / room(labels)));
    const slanted = step > 1 && high - low < FEW_LABELS;
    const values = multiples(low, high, slanted ? 1 : step);
    return { values, labels: values.map((at) => labels[at]), slanted };
  };
  return { title, range: [-0.5, last + 0.5], ticks, showgrid: false };
}

export function countAxis(title) {
  return { title, separatethousands: true, exponentformat: "none", hoverformat: ",d" };
}
