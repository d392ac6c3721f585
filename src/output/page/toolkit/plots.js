// Plots, and the only user of Plotly. Callers give plain text, which is escaped here.
import { add, button } from "./elements.js";

// These show on both the light and the dark page.
export const COLOURS = ["#2f7bdb", "#e0761a", "#1d9e6f", "#c94aa0", "#8a6cd6", "#b09400", "#12a0b8", "#a5714f"];
export const GREY = "#7d8896";
export const RED = "#d9453b";

const HOVER_LETTERS = 44;
const LETTER_PIXELS = 7.5;
const CONFIG = {
  displaylogo: false,
  doubleClick: "reset",
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
};

// Each plot's element, and the function that draws it as the page now looks.
const drawers = new Map();
const darkness = matchMedia("(prefers-color-scheme: dark)");

// Plotly reads some tags in its labels, and `%{…}` in its templates.
function plain(text) {
  return String(text).replace(/[&<>%]/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

// The same, in lines that fit on a phone.
function wrapped(text, letters = HOVER_LETTERS) {
  const lines = text.match(new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S+`, "g")) ?? [];
  return lines.map(plain).join("<br>");
}

// Traces of one `name` share an entry in the legend; `hover` has a text for each point.
export function line(name, x, y, colour, { width = 2, dash, ...more } = {}) {
  return { name, x, y, mode: "lines", line: { color: colour, width, dash }, ...more };
}

export function dots(name, x, y, colour, { marker, ...more } = {}) {
  return { name, x, y, mode: "markers", marker: { color: colour, size: 6, ...marker }, ...more };
}

export function band(name, x, low, high, colour) {
  const known = x.flatMap((_, at) => (low[at] == null || high[at] == null ? [] : at));
  const outline = (up, down) => [...known.map((at) => up[at]), ...known.map((at) => down[at]).reverse()];
  const fill = { fill: "toself", fillcolor: `${colour}30`, hoverinfo: "skip", width: 0 };
  return line(name, outline(x, x), outline(high, low), colour, fill);
}

function plotlyTrace({ name = "", hover, ...trace }) {
  const wrap = (text) => (Array.isArray(text) ? text.map(wrap) : wrapped(text));
  if (hover) return { ...trace, name: plain(name), hovertext: wrap(hover), hoverinfo: "text" };
  const hovertemplate = trace.hoverinfo ? undefined : `${name && `${wrapped(name)}<br>`}%{x}: %{y}<extra></extra>`;
  return { ...trace, name: plain(name), hovertemplate };
}

// Outside the plot, a legend wraps like any text, and the keyboard reaches it.
function addLegend(list, element, traces) {
  for (const [name, named] of Map.groupBy(traces, ({ name }) => name)) {
    if (!name) continue;
    const toggle = () => {
      const visible = entry.ariaPressed === "false";
      entry.ariaPressed = visible;
      Plotly.restyle(
        element,
        { visible },
        named.map((trace) => traces.indexOf(trace)),
      );
    };
    const { line, marker, fill, mode, visible = true } = named.at(-1);
    const entry = Object.assign(button(list, null, toggle), { ariaPressed: visible });
    add(entry, "span", null, `swatch ${fill ? "band" : (line?.dash ?? mode)}`).style.color = (line ?? marker).color;
    entry.append(name);
  }
}

function plotlyAxis({ title = "", ticks, ...axis }, letters) {
  const look = { automargin: true, zeroline: false, gridcolor: `${GREY}30`, exponentformat: "e", hoverformat: ",.5~g" };
  return { title: { text: wrapped(title, letters), standoff: 8 }, ...look, ...structuredClone(axis) };
}

// Sets the labels of the axes that place their own, and returns whether any changed.
function placeTicks(layout, x, y, width) {
  const across = (labels) => (width - 80) / (LETTER_PIXELS * Math.max(...labels.map(({ length }) => length), 3) + 16);
  const up = () => (layout.height - 80) / (y.type === "log" ? 30 : 20);
  const place = (axis, ticks, room) => {
    if (!ticks) return false;
    const { values, labels, slanted } = ticks(axis.range, room);
    const before = String(axis.tickvals);
    Object.assign(axis, { tickmode: "array", tickvals: values, ticktext: labels.map(plain) });
    axis.tickangle = slanted ? -40 : 0;
    return before !== String(values);
  };
  return [place(layout.xaxis, x.ticks, across), place(layout.yaxis, y.ticks, up)].includes(true);
}

// `onPick` is given the `customdata` of a point that is clicked.
export function plot(parent, traces, { x = {}, y = {}, height = 320, caption, legend = true, onPick, ...more }) {
  const figure = add(parent, "figure");
  if (caption) add(figure, "figcaption", caption);
  const list = add(figure, "div", null, "legend");
  const element = add(figure, "div", null, "plot");
  element.style.height = `${height}px`;
  if (legend) addLegend(list, element, traces);
  const drawn = traces.map(plotlyTrace);
  const layout = {
    height,
    xaxis: plotlyAxis(x, HOVER_LETTERS),
    yaxis: plotlyAxis(y, Math.round((height - 60) / LETTER_PIXELS)),
    margin: { l: 10, r: 16, t: 24, b: 10 },
    paper_bgcolor: "#0000",
    plot_bgcolor: "#0000",
    showlegend: false,
    hoverlabel: { align: "left", bgcolor: "#1c2430", bordercolor: GREY, font: { color: "#fff" } },
    modebar: { bgcolor: "#0000", color: GREY, activecolor: COLOURS[0] },
    // A finger that drags is scrolling the page, until a tool is chosen.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...more,
  };
  const draw = () => {
    const isPrinting = document.body.classList.contains("printing");
    layout.font = { family: "system-ui, sans-serif", color: darkness.matches && !isPrinting ? "#c9d1db" : "#39434f" };
    layout.width = element.clientWidth;
    placeTicks(layout, x, y, layout.width);
    Plotly.react(element, drawn, layout, CONFIG);
  };
  drawers.set(element, draw);
  // By then the plots beside it have been added, and so its width is settled.
  queueMicrotask(() => {
    if (!element.isConnected) return;
    draw();
    element.on("plotly_relayout", () => placeTicks(layout, x, y, layout.width) && draw());
    if (onPick)
      element.on("plotly_click", ({ points: [point] }) => point.customdata != null && onPick(point.customdata));
  });
}

// Empties an element that may hold plots.
export function clear(holder) {
  for (const element of holder.querySelectorAll(".plot")) {
    drawers.delete(element);
    Plotly.purge(element);
  }
  holder.replaceChildren();
}

function drawAll() {
  for (const draw of drawers.values()) draw();
}

function setPrinting(isPrinting) {
  document.body.classList.toggle("printing", isPrinting);
  drawAll();
}

let pageWidth = innerWidth;
addEventListener("resize", () => {
  if (pageWidth !== innerWidth) drawAll();
  pageWidth = innerWidth;
});
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
darkness.addEventListener("change", drawAll);
