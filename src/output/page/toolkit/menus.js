// Controls that choose what is drawn below them.
import { add, aside } from "./elements.js";
import { number } from "./numbers.js";
import { clear } from "./plots.js";

export function control(parent, label, tag, properties) {
  // After Back, a browser would restore the control's value but not what it had drawn.
  return Object.assign(add(add(parent, "label", label), tag), { autocomplete: "off", ariaLabel: label, ...properties });
}

// Calls `draw(holder, chosen)` now, and returns the function that does so afresh.
function redrawing(parent, draw, first) {
  const holder = add(parent, "div", null, "holder");
  draw(holder, first);
  return (chosen) => {
    clear(holder);
    draw(holder, chosen);
  };
}

// A menu of `items` by their `name`, and below it whatever `draw(holder, item)` makes.
export function choose(parent, label, items, draw, name = (item) => item.name) {
  if (items.length === 1) {
    aside(parent, `${label}: ${name(items[0])}`);
    return draw(parent, items[0]);
  }
  const menu = control(parent, label, "select");
  for (const item of items) add(menu, "option", name(item));
  const redraw = redrawing(parent, draw, items[0]);
  menu.onchange = () => redraw(items[menu.selectedIndex]);
}

// The same with a slider, which starts at the last item.
export function slide(parent, label, items, draw, name) {
  const last = items.length - 1;
  const slider = control(parent, label, "input", { type: "range", max: last, value: last });
  const shown = add(parent, "output", name(items[last]), "aside");
  const redraw = redrawing(parent, draw, items[last]);
  slider.oninput = () => {
    shown.textContent = name(items[slider.value]);
    redraw(items[slider.value]);
  };
}

// Says so if the page holds only some of `count` things.
export function sayIfCut(parent, items, count, nouns) {
  if (count > items.length)
    aside(parent, `This page has the first ${number(items.length)} of ${number(count)} ${nouns}.`);
}

// Draws `size` items at a time, with a menu for the others.
export function paged(parent, label, items, size, draw) {
  if (items.length <= size) return draw(parent, items);
  const starts = Array.from({ length: Math.ceil(items.length / size) }, (_, page) => page * size);
  const name = (start) => `${start + 1} to ${Math.min(start + size, items.length)} of ${items.length}`;
  choose(parent, label, starts, (holder, start) => draw(holder, items.slice(start, start + size)), name);
}
