// The chart of `manyfit bench`.
import { scaleAxis } from "./toolkit/axes.js";
import { data } from "./toolkit/data.js";
import { add, aside, main } from "./toolkit/elements.js";
import { COLOURS, line, plot } from "./toolkit/plots.js";

add(main, "h1", "Learner-updates per second");
for (const { backend, name, software } of data.devices) {
  const warning = software ? ". This adapter is software, so its speed says nothing about a GPU." : "";
  aside(main, `${backend}: ${name}${warning}`);
}

const plots = add(main, "div", null, "plots");
const learners = (rungs) => rungs.map((rung) => rung.learners);
const speeds = (rungs) => rungs.map((rung) => rung.updates_per_second);
for (const [caption, rungs] of Map.groupBy(data.rungs, ({ family, features }) => `${family}, ${features} features`)) {
  const traces = data.devices.map(({ backend, software }, device) => {
    const own = rungs.filter((rung) => rung.device === device);
    const name = software ? `software ${backend}` : backend;
    return line(name, learners(own), speeds(own), COLOURS[device % COLOURS.length], { mode: "lines+markers" });
  });
  plot(plots, traces, {
    x: scaleAxis("learners", learners(rungs)),
    y: scaleAxis("updates per second", speeds(rungs)),
    caption,
  });
}
