// The page's plain parts. Text reaches them only as text nodes.

export const main = document.querySelector("main");

export function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text != null) element.textContent = text;
  if (className) element.className = className;
  return element;
}

export function aside(parent, text) {
  return add(parent, "p", text, "aside");
}

export function button(parent, text, onclick, className) {
  return Object.assign(add(parent, "button", text, className), { type: "button", onclick });
}

export function section(title, caption) {
  const element = add(main, "section");
  element.id = title.toLowerCase().replace(/\W+/g, "-");
  add(element, "h2", title);
  if (caption) aside(element, caption);
  return element;
}

// A command, with a button that copies it.
export function command(parent, text) {
  const row = add(parent, "div", null, "command");
  const code = add(row, "code", text);
  const copy = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      // A notebook's frame may not use the clipboard.
      getSelection().selectAllChildren(code);
      target.textContent = "Selected";
    }
    setTimeout(() => target.replaceChildren("Copy"), 2000);
  };
  button(row, "Copy", copy, "action");
}
