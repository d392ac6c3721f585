// Ensembles' scores on transitions that they never learn, as training goes on.
import { countAxis, scaleAxis } from "../toolkit/axes.js";
import { data, unpack } from "../toolkit/data.js";
import { add, section } from "../toolkit/elements.js";
import { choose, sayIfCut } from "../toolkit/menus.js";
import { COLOURS, line, plot } from "../toolkit/plots.js";

// `count` is "transitions" or "updates", and `score` a place among the tests' scores.
function drawTests(parent, count, score) {
  const { sets, scores, drawn } = data.tests;
  const plots = add(parent, "div", null, "plots");
  sets.forEach((caption, set) => {
    const traces = drawn.map((own, at) => {
      const values = unpack(own.scores[set][score]);
      return line(own.name, own[count], values, COLOURS[at], { width: at ? 1.3 : 2.4 });
    });
    const values = traces.flatMap(({ y }) => y);
    plot(plots, traces, { x: countAxis(count), y: scaleAxis(scores[score], values), caption });
  });
}

export function showForgetting() {
  const { tests } = data;
  if (!tests?.drawn.length) return;
  const part = section(
    "Forgetting",
    "The score on each test set as training went on. An error that falls and then rises again has been forgotten.",
  );
  sayIfCut(part, tests.drawn, data.learner_count, "ensembles");
  sayIfCut(part, tests.sets, tests.set_count, "test sets");
  // Offline, all the transitions have come before the first update.
  const isOnline = new Set(tests.drawn[0].transitions).size > 1;
  const draw = (holder, score) => {
    const counts = isOnline ? ["transitions", "updates"] : ["updates"];
    choose(holder, "Against", counts, (inner, count) => drawTests(inner, count, score), String);
  };
  choose(part, "Score", [...tests.scores.keys()], draw, (score) => tests.scores[score]);
}
