// The features, ranked by how far each moves the predictions.
import { data } from "../toolkit/data.js";
import { section } from "../toolkit/elements.js";
import { choose } from "../toolkit/menus.js";
import { table } from "../toolkit/tables.js";
import { learner } from "./learners.js";

// Under this correlation, a feature's effect has no one direction.
const CLEAR_CORRELATION = 0.5;

function direction({ correlation }) {
  if (Math.abs(correlation) < CLEAR_CORRELATION) return "either way";
  return correlation > 0 ? "raises it" : "lowers it";
}

function effectsName({ learner: own }) {
  return `${learner(own).name} (${own === data.to_freeze ? "to freeze" : "the winner"})`;
}

export function showEffects() {
  const effects = data.second_pass.effects.filter(({ features }) => features.length);
  if (!effects.length) return;
  const part = section(
    "Features",
    `How far ${data.classes.length ? "the predicted probability" : "the prediction"} moves, as a root mean square ` +
      "over a sample of rows, when a feature is held at its mean. Features that move together can have large effects " +
      "that cancel.",
  );
  const draw = (holder, { features }) => {
    const columns = [
      { head: "feature", value: ({ name }) => name, wraps: true },
      { head: "effect", value: ({ size }) => size, bar: true },
    ];
    if (features.some(({ correlation }) => correlation)) columns.push({ head: "a higher value", value: direction });
    table(holder, columns, features);
  };
  choose(part, "Learner", effects, draw, effectsName);
}
