// The chart of `manyfit bench`.
"use strict";

add(main, "h1", "Learner-updates per second");
data.devices.forEach(({ backend, name, software }) =>
  add(main, "p", `${backend}: ${name}${software ? ". This adapter is software, so its speed says nothing about a GPU." : ""}`, "aside"));
const plots = add(main, "div", null, "plots");
for (const kernel of new Set(data.rungs.map(({ family, features }) => `${family}, ${features} features`))) {
  const lines = data.devices.map(({ backend, software }, device) => {
    const measured = data.rungs.filter((rung) => rung.device === device && kernel === `${rung.family}, ${rung.features} features`);
    const name = software ? `software ${backend}` : backend;
    return line(name, measured.map((rung) => rung.learners), measured.map((rung) => rung.updates_per_second), COLOURS[device % 8], { mode: "lines+markers" });
  });
  plot(plots, lines, { x: { title: `learners: ${kernel}`, type: "log", dtick: 1 }, y: { title: "updates per second", type: "log", dtick: 1 } });
}
