// The panel at the foot of the window, in which any learner is set beside the winner.
import { data } from "../toolkit/data.js";
import { add, aside, button } from "../toolkit/elements.js";
import { control } from "../toolkit/menus.js";
import { number } from "../toolkit/numbers.js";
import { COLOURS, clear, plot } from "../toolkit/plots.js";
import { table } from "../toolkit/tables.js";
import { curveAxes, curveTraces } from "./curves.js";
import { learner, learnerColumns, listedCount, scoreColumns } from "./learners.js";

const panel = Object.assign(add(document.body, "aside", null, "comparison"), { hidden: true, ariaLabel: "Comparison" });
const panelHeader = add(panel, "header");
const panelBody = add(panel, "div");
const panelBox = numberBox(panelHeader);
button(panelHeader, "Close", closePanel, "action");
addEventListener("keydown", ({ key }) => key === "Escape" && closePanel());

function closePanel() {
  clear(panelBody);
  panel.hidden = true;
}

// A box in which a learner's number is typed. It is no form, since a notebook's frame allows none.
export function numberBox(parent) {
  const row = add(parent, "div", null, "number-box");
  const box = control(row, "Compare learner", "input", { type: "number", min: 0, required: true });
  const show = () => box.reportValidity() && compare(box.valueAsNumber);
  button(row, "Show", show, "action");
  box.onkeyup = ({ key }) => key === "Enter" && show();
  return box;
}

export function compare(wanted) {
  clear(panelBody);
  panel.hidden = false;
  panelBox.value = wanted;
  const chosen = learner(wanted);
  if (!chosen) {
    const held = `${number(listedCount)} of the ${number(data.learner_count)} learners`;
    const missing = `This page has room for ${held}, and ${wanted} is not among them. curves.npy has every curve.`;
    return aside(panelBody, listedCount < data.learner_count ? missing : `The run has no learner ${wanted}.`);
  }
  const both = [...new Set([data.winner ?? chosen.number, chosen.number])];
  const rows = both.map((own) => ({ learner: own }));
  const [numbers, settings] = learnerColumns();
  table(panelBody, [{ ...numbers, picks: false }, settings, ...scoreColumns()], rows);
  const traces = both.flatMap((own, at) => {
    const name = own === data.winner ? `${own}, the winner` : String(own);
    return curveTraces({ ...learner(own), name }, COLOURS[at], 1.8);
  });
  plot(panelBody, traces, { ...curveAxes(traces), height: 230 });
}

// The options of a table whose rows each have a `learner`.
export const COMPARING = { onPick: (row) => compare(row.learner) };
