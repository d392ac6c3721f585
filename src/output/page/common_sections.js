// The sections that every run has: the answer, the table, the curves and the settings.
"use strict";

const score = data.sensitivity_name;

function answer() {
  const targets = data.names.targets;
  const title = data.dynamics ? `Dynamics of ${targets.length > 3 ? `${targets.length} quantities` : targets.join(", ")}`
    : `Predicting ${targets.slice(0, 6).join(", ")}`;
  document.title = `manyfit: ${title}`;
  add(main, "h1", title);
  const learners = data.dynamics ? `${counted(data.learners, "ensemble")} of ${counted(data.dynamics.heads, "head")}` : counted(data.learners, "learner");
  const software = data.device.software ? ", a software adapter" : "";
  add(main, "p", `${learners} over ${counted(data.rows, "row")}, on ${data.device.backend} (${data.device.name}${software}).`, "aside");
  const list = add(main, "dl");
  const baselines = data.baselines.map(({ name, scores }) => {
    const known = scores.flatMap((value, at) => (value == null ? [] : `${data.scores[at]} ${number(value)}`));
    return `${name[0].toUpperCase()}${name.slice(1)}: ${known.join(", ")}.`;
  });
  const [best, ...rest] = data.findings;
  for (const { topic, text, command } of [best, { topic: "Baselines", text: baselines.join(" ") }, ...rest]) {
    add(list, "dt", topic);
    const body = add(list, "dd", text);
    if (command) add(body, "code", command);
  }
  for (const note of data.notes) add(main, "p", `Note: ${note}.`, "aside");
}

function ranking() {
  const part = section("Leaderboard", "The best learners, each family's best and the one to freeze. Click a heading to sort; summary.csv has them all.");
  const ifFrozen = (cell) => (data.table.some((row) => row.frozen != null) ? [cell] : []);
  const heads = ["rank", "learner", ...data.scores, `${data.curve_name}, later half`, ...ifFrozen("frozen"), "tied", "settings"];
  table(part, heads, data.table.map((row) => [
    row.rank, BigInt(row.learner), ...row.scores, row.late, ...ifFrozen(row.frozen), row.tied ? "yes" : "",
    row.settings + (row.diverged == null ? "" : ` (diverged at row ${row.diverged})`),
  ]));
}

function curves() {
  if (!data.curves.length) return;
  const x = data.window_ends;
  const part = section("Error over time", `The ${data.curve_name} in each window of scored rows, for the leaders and the best of other families.`);
  const quartile = (at) => data.spread.map((quartiles) => quartiles[at]);
  const baselines = data.baselines.map(({ name, curve, loss_curve }) => ({ name, curve: data.has_loss_curves ? loss_curve : curve }))
    .filter(({ curve }) => curve.length);
  const lines = [
    ...baselines.map(({ name, curve }, at) => line(name, x, curve, GREY, { line: { dash: at ? "dot" : "dash", width: 1.3 } })),
    ...data.curves.map(({ name, curve }, at) => line(name, x, curve, COLOURS[at], { line: { width: at ? 1.2 : 2.4 }, zorder: at ? 0 : 1 })),
  ];
  const half = data.early_rows && {
    type: "line", x0: data.early_rows, x1: data.early_rows, yref: "paper", y0: 0, y1: 1, line: { color: GREY, width: 1 },
    label: { text: " later half", textposition: "end", xanchor: "left", yanchor: "top", textangle: 0, font: { size: 11, color: GREY } },
  };
  const spread = data.spread.length ? band("middle half of all learners", x, quartile(0), quartile(2), GREY) : [];
  const y = { title: data.curve_name, type: "log", range: logRange(lines.flatMap((curve) => curve.y)) };
  plot(part, [...spread, ...lines], { x: { title: "scored rows", tickformat: ",d" }, y, height: 480, shapes: half ? [half] : [] });

  if (!data.following) return;
  const { leaders, curve } = data.following;
  const followed = x.slice(-curve.length);
  const switching = section("Following the leader", "Each window goes to the learner that did best in the windows just before. Dots mark a change of leader; point at one for its name.");
  const changes = leaders.flatMap((name, at) => (name === leaders[at - 1] ? [] : at));
  plot(switching, [
    line("the best fixed learner", x, data.curves[0].curve, COLOURS[0], { line: { width: 1.3 } }),
    line("the recent leader", followed, curve, COLOURS[1], { line: { width: 1.3 } }),
    { name: "new leader", mode: "markers", x: changes.map((at) => followed[at]), y: changes.map((at) => curve[at]),
      text: changes.map((at) => plain(leaders[at])), hoverinfo: "text", marker: { color: COLOURS[1], size: 6 } },
  ], { x: { title: "scored rows", tickformat: ",d" }, y: { title: data.curve_name, type: "log", range: logRange([...curve, ...data.curves[0].curve]) } });
}

// The span of some values on a log axis, without the few that would flatten the rest.
function logRange(values) {
  const logs = values.filter((value) => value > 0).map(Math.log10).sort((a, b) => a - b);
  if (!logs.length) return undefined;
  const [low, high] = [0.02, 0.98].map((share) => logs[Math.round(share * (logs.length - 1))]);
  const pad = 0.25 * (high - low) + 0.02;
  return [Math.max(logs[0], low - pad) - 0.1 * pad, Math.min(logs.at(-1), high + pad) + 0.1 * pad];
}

// Scores far worse than the baseline are all alike, so scales stop there.
function ceiling(best) {
  return 2 * Math.max(best, Math.min(Math.max(0, ...data.baseline_losses), 1e3 * best));
}

function scoreAgainst(parent, { best, unit }, { name, labels, values, patches }) {
  const nearOne = values.length && values[0] >= 0.5 && values.at(-1) <= 1;
  const log = !nearOne && values[0] > 0 && values.at(-1) / values[0] >= 20;
  const evenly = !values.length || nearOne || (values[0] === 0 && values.at(-1) / values[1] >= 20) || values.length < 4;
  const x = evenly ? labels : values;
  const top = ceiling(best);
  const y = patches.map(([loss]) => (loss == null ? null : loss * unit));
  const lost = x.filter((_, at) => y[at] == null);
  const highest = Math.min(top, Math.max(...y.filter((loss) => loss != null)));
  const pad = 0.06 * Math.log10(highest / best) + 1e-5;
  plot(parent, [
    { x, y, mode: values.length ? "lines+markers" : "markers", marker: { size: values.length ? 4 : 9, color: COLOURS[0] }, name: "" },
    { x: lost, y: lost.map(() => highest), mode: "markers", marker: { symbol: "x", color: COLOURS[7] }, name: "all diverged", hoverinfo: "x+name" },
  ], {
    x: { title: name, type: evenly ? "category" : log ? "log" : "linear", nticks: 7, ...(log && !evenly && { dtick: Math.ceil(Math.log10(values.at(-1) / values[0]) / 5) }) },
    y: { title: `best ${score}`, type: "log", range: best > 0 ? [Math.log10(best) - pad, Math.log10(highest) + pad] : undefined },
    height: 240, showlegend: false,
  });
}

function heatMap(parent, { best, unit, axes }, [a, b, patches]) {
  const [across, up] = [axes[a], axes[b]];
  const each = (of) => up.labels.map((_, row) => across.labels.map((_, column) => of(...patches[column * up.labels.length + row])));
  const most = Math.max(...patches.map(([loss]) => loss ?? 1));
  const top = Math.log10(Math.min(ceiling(best) / unit, most)) || 1;
  const ticks = [0, 0.06, 0.25, 0.56, 1];
  const shared = { type: "heatmap", x: across.labels.map((_, at) => at), y: up.labels.map((_, at) => at), hoverongaps: false, hoverinfo: "text" };
  const text = up.labels.map((high, row) => across.labels.map((wide, column) => {
    const [loss, , diverged] = patches[column * up.labels.length + row];
    return `${across.name}=${wide}, ${up.name}=${high}<br>${loss == null ? "" : `${score} ${number(loss * unit)}`} ${diverged ? `${diverged} diverged` : ""}`;
  }));
  const axis = ({ name, labels }) => {
    const tickvals = labels.flatMap((_, at) => (at % Math.ceil(labels.length / 8) ? [] : at));
    return { title: name, tickvals, ticktext: tickvals.map((at) => labels[at]), showgrid: false };
  };
  plot(parent, [
    // The root spends most of the colours near the best score.
    { ...shared, text, z: each((loss) => (loss == null ? null : Math.sqrt(Math.min(Math.max(Math.log10(loss) / top, 0), 1)))), zmin: 0, zmax: 1,
      colorscale: "Viridis", reversescale: true,
      colorbar: { thickness: 12, title: { text: score }, tickvals: ticks.map(Math.sqrt), ticktext: ticks.map((share) => (unit * 10 ** (share * top)).toPrecision(3)) } },
    { ...shared, text, z: each((loss, all) => (all && loss == null ? 1 : null)), colorscale: [[0, COLOURS[7]], [1, COLOURS[7]]], showscale: false },
  ], { x: axis(across), y: axis(up), height: 380 });
  add(parent, "p", "Yellow is best. Red: every learner there diverged. White: not tried.", "aside");
}

function settings() {
  if (!data.sensitivities.some(({ best }) => best != null)) return;
  const part = section("Score against settings", `The best ${score} at each value, over all the other settings. A red cross marks values at which every learner diverged.`);
  const families = data.sensitivities.filter(({ best }) => best != null);
  choose(part, "Family", families.map(({ family }) => family), (holder, index) => {
    const sensitivity = families[index];
    const plots = add(holder, "div", null, "plots");
    sensitivity.axes.forEach((axis) => scoreAgainst(plots, sensitivity, axis));
    const names = sensitivity.pairs.map(([a, b]) => `${sensitivity.axes[a].name} and ${sensitivity.axes[b].name}`);
    if (names.length) choose(holder, "Heat map", names, (inner, pair) => heatMap(inner, sensitivity, sensitivity.pairs[pair]));
  });
}

function schedules() {
  const { updates, drawn } = data.schedules;
  if (!drawn.some(({ name }) => name !== "constant")) return;
  const part = section("Schedules", "What multiplies the learning rate. The Robbins–Monro conditions promise convergence on a stationary stream; a drifting one wants a rate that stays up.");
  plot(part, drawn.map(({ name, factors }, at) => line(name, updates, factors.map((factor) => Math.max(factor, 1e-9)), COLOURS[at % 8], { line: { dash: at < 8 ? "solid" : "dash" } })),
    { x: { title: "update", type: "log", dtick: 1 }, y: { title: "share of lr", type: "log", dtick: 1, range: [-Math.log10(updates.at(-1)) - 0.3, 0.3] } });
  const yes = (holds) => (holds ? "yes" : "no");
  table(part, ["schedule", "Σ η is infinite", "Σ η² is finite", "Robbins–Monro"], drawn.map((schedule) => [
    schedule.name, yes(schedule.sum_infinite), yes(schedule.squares_finite), schedule.sum_infinite && schedule.squares_finite ? "met" : "not met",
  ]));
}

answer();
ranking();
curves();
settings();
schedules();
