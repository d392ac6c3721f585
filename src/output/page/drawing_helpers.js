// What every page is built from. Text reaches the page only as text nodes, or through `plain`.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const COLOURS = ["#1f62b8", "#e0761a", "#1d9166", "#b8388e", "#7a5cc4", "#a68b00", "#12a0b8", "#c23b33"];
const GREY = "#6b7684";

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text != null) element.textContent = text;
  if (className) element.className = className;
  return element;
}

// Plotly reads some tags in its labels, and `%{…}` in its templates.
function plain(text) {
  return String(text).replace(/[&<>%]/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

function number(value) {
  if (value == null) return "–";
  // A learner's number is a BigInt, to be shown as it would be typed.
  if (typeof value === "bigint") return String(value);
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return value.toLocaleString("en");
  return Math.abs(value) < 1e-3 || Math.abs(value) >= 1e5 ? value.toExponential(3) : value.toPrecision(5);
}

function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function section(title, caption) {
  const element = add(main, "section");
  add(element, "h2", title);
  if (caption) add(element, "p", caption, "aside");
  return element;
}

function line(name, x, y, colour, more = {}) {
  return { name: plain(name), x, y, mode: "lines", ...more, line: { color: colour, width: 2, ...more.line } };
}

function band(name, x, low, high, colour, more = {}) {
  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", ...more };
  return [
    { ...edge, y: low, showlegend: false },
    { name: plain(name), ...edge, y: high, fill: "tonexty", fillcolor: colour + "30" },
  ];
}

// Plots are drawn last, once the layout has given each its width.
const waiting = [];

function plot(parent, traces, { x = {}, y = {}, height = 320, ...more } = {}) {
  const element = add(parent, "div", null, "plot");
  const axis = ({ title, ...rest }) => ({
    title: { text: plain(title ?? ""), standoff: 8 }, automargin: true, zeroline: false, gridcolor: "#e8ecf1",
    exponentformat: "e", ...(rest.type === "log" && { minorloglabels: "complete", tickformat: ".4~g" }), ...rest,
  });
  const layout = {
    height, xaxis: axis(x), yaxis: axis(y), margin: { l: 10, r: 10, t: 20, b: 10 },
    font: { family: "system-ui, sans-serif", size: 12 }, hoverlabel: { namelength: -1 }, dragmode: false,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" }, ...more,
  };
  if (waiting.push(() => Plotly.newPlot(element, traces, layout, { responsive: true, displayModeBar: false })) === 1) {
    queueMicrotask(() => waiting.splice(0).forEach((draw) => draw()));
  }
}

// A menu, and below it whatever `draw(holder, chosen index)` makes.
function choose(parent, label, options, draw, first = 0) {
  const menu = options.length > 1 ? add(add(parent, "label", label), "select") : null;
  if (!menu) add(parent, "label", `${label}: ${options[0]}`);
  const holder = add(parent, "span");
  const redraw = (index) => {
    holder.querySelectorAll(".js-plotly-plot").forEach((old) => Plotly.purge(old));
    holder.replaceChildren();
    draw(holder, index);
  };
  if (menu) {
    options.forEach((option) => add(menu, "option", option));
    menu.selectedIndex = first;
    menu.onchange = () => redraw(menu.selectedIndex);
  }
  redraw(first);
}

// A table that sorts by the column whose head is clicked. Empty cells go last.
function table(parent, heads, rows) {
  const element = add(add(parent, "div", null, "scroll"), "table");
  const top = add(add(element, "thead"), "tr");
  const body = add(element, "tbody");
  const kind = (column) => (rows.some((row) => typeof row[column] === "string") ? "text" : "");
  const fill = () => {
    body.replaceChildren();
    for (const row of rows) {
      const shown = add(body, "tr");
      row.forEach((cell, column) => add(shown, "td", typeof cell === "string" ? cell : number(cell), kinds[column]));
    }
  };
  const kinds = heads.map((_, column) => kind(column));
  heads.forEach((name, column) => {
    const head = add(top, "th", name, kinds[column]);
    head.onclick = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of top.children) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort(({ [column]: a }, { [column]: b }) => (a == null) - (b == null) || sign * ((a > b) - (a < b)));
      fill();
    };
  });
  fill();
}
