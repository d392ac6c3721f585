// The report's sections, in order. Each is left out if the run has nothing for it.
import { data } from "../toolkit/data.js";
import { add, aside, command, main, section } from "../toolkit/elements.js";
import { showAnswer } from "./answer.js";
import { showSeries, showStructures } from "./breakdowns.js";
import { showCurves } from "./curves.js";
import { showDynamics } from "./dynamics.js";
import { showEffects } from "./effects.js";
import { showFollowing } from "./following.js";
import { showForgetting } from "./forgetting.js";
import { showFreezing } from "./freezing.js";
import { showLeaderboard } from "./leaderboard.js";
import { showMixture } from "./mixture.js";
import { showPosterior } from "./posterior.js";
import { showPredictions } from "./predictions.js";
import { showProbabilities } from "./probabilities.js";
import { showSchedules } from "./schedules.js";
import { showSettings } from "./settings.js";
import { showWeights } from "./weights.js";

showAnswer();
const contents = add(main, "nav");
showLeaderboard();
showCurves();
showMixture();
showPredictions();
showEffects();
showStructures();
showSeries();
showForgetting();
showDynamics();
showSettings();
showSchedules();
showFreezing();
showFollowing();
showProbabilities();
showPosterior();
showWeights();

const wholeRun = section("The whole run");
if (data.command) command(wholeRun, data.command);
else aside(wholeRun, "Its command is too long to show; run.json has its specification.");

for (const part of main.querySelectorAll("section")) {
  const link = Object.assign(add(contents, "a", part.firstChild.textContent), { href: `#${part.id}` });
  // In a notebook's frame, following the link would load the notebook into it.
  link.onclick = (event) => {
    event.preventDefault();
    part.scrollIntoView();
  };
}
