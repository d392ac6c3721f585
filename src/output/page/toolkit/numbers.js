// Numbers as text, and short lists of them.

function withDigits(value, digits) {
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 10 ** Math.max(6, digits))) return value.toExponential(digits - 1);
  return value.toLocaleString("en", { minimumSignificantDigits: digits, maximumSignificantDigits: digits });
}

export function number(value) {
  if (value == null) return "–";
  return Number.isInteger(value) && Math.abs(value) < 1e9 ? value.toLocaleString("en") : withDigits(value, 5);
}

// Labels with the fewest digits that are true to within a twentieth of the gap to either neighbour.
export function tickLabels(values) {
  return values.map((value, at) => {
    const gaps = [values[at - 1], values[at + 1]].filter(Number.isFinite).map((other) => Math.abs(other - value));
    const slack = Math.min(...gaps, Math.abs(value)) / 20;
    let digits = 1;
    while (digits < 17 && Math.abs(value.toPrecision(digits) - value) > slack) digits++;
    return withDigits(value, digits).replace("e+", "e");
  });
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

// The least and the greatest of the values that are finite.
export function extent(values) {
  const finite = values.filter(Number.isFinite);
  return [finite.reduce((a, b) => Math.min(a, b), Infinity), finite.reduce((a, b) => Math.max(a, b), -Infinity)];
}

// `count` values from `first` to `last`.
export function evenSteps(first, last, count) {
  return Array.from({ length: count }, (_, step) => first + ((last - first) * step) / (count - 1));
}
