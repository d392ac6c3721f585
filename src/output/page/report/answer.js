// The top of the report: what was run, and the findings.
import { data } from "../toolkit/data.js";
import { add, aside, command, main } from "../toolkit/elements.js";
import { counted, number } from "../toolkit/numbers.js";

const NAMED_TARGETS = 4;

function title() {
  const { targets, dynamics } = data;
  const named = targets.length > NAMED_TARGETS ? `${targets.length} quantities` : targets.join(", ");
  return dynamics ? `Dynamics of ${named}` : `Predicting ${named}`;
}

function whatRan() {
  const { learner_count, diverged_count, dynamics, rows, device } = data;
  const learners = dynamics
    ? `${counted(learner_count, "ensemble")} of ${counted(dynamics.heads, "head")}`
    : counted(learner_count, "learner");
  const where = `${device.backend} (${device.name}${device.software ? ", a software adapter" : ""})`;
  const diverged = diverged_count ? ` ${number(diverged_count)} of them diverged.` : "";
  return `${learners} over ${counted(rows, "row")}, on ${where}.${diverged}`;
}

function baselineScores({ name, scores }) {
  const known = scores.flatMap((value, at) => (value == null ? [] : `${data.scores[at]} ${number(value)}`));
  return `${name[0].toUpperCase()}${name.slice(1)}: ${known.join(", ")}.`;
}

export function showAnswer() {
  document.title = `manyfit: ${title()}`;
  add(main, "h1", title());
  aside(main, whatRan());
  const list = add(main, "dl", null, "findings");
  const [best, ...rest] = data.findings;
  for (const finding of [best, { topic: "Baselines", text: data.baselines.map(baselineScores).join(" ") }, ...rest]) {
    add(list, "dt", finding.topic);
    const body = add(list, "dd", finding.text);
    if (finding.command) command(body, finding.command);
  }
  for (const note of data.notes) aside(main, `Note: ${note}.`);
}
