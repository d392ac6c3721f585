// Switching, window by window, to the learner that has lately done best.
import { data } from "../toolkit/data.js";
import { section } from "../toolkit/elements.js";
import { COLOURS, dots, line, plot } from "../toolkit/plots.js";
import { compare } from "./comparison.js";
import { curveAxes } from "./curves.js";
import { describe, learner } from "./learners.js";

export function showFollowing() {
  const { following, window_ends } = data.curves;
  if (!following) return;
  const { leaders, curve } = following;
  const part = section(
    "Following the leader",
    "Each window goes to the learner that did best in the windows just before. Point at a dot for the new leader.",
  );
  const rows = window_ends.slice(-curve.length);
  const atChanges = (values) => values.filter((_, at) => leaders[at] !== leaders[at - 1]);
  const customdata = atChanges(leaders);
  const hover = customdata.map((leader) => describe(learner(leader)));
  const traces = [
    line("the winner", window_ends, learner(data.winner).curve(), COLOURS[0], { width: 1.3 }),
    line("the recent leader", rows, curve, COLOURS[1], { width: 1.3 }),
    dots("a new leader", atChanges(rows), atChanges(curve), COLOURS[1], { customdata, hover }),
  ];
  plot(part, traces, { ...curveAxes(traces), onPick: compare });
}
