// Building the page. Text only ever becomes a text node, so it cannot be taken for markup.

const $ = (selector) => document.querySelector(selector);
const cssValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const count = (number, what) => `${number.toLocaleString("en")} ${what}${number === 1 ? "" : "s"}`;

/** `tag` may have classes, as in "p.dim". */
function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  made.classList.add(...classes);
  return fill(made, ...children);
}

/** Children that are empty, false or null are left out. */
function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

function button(tag, label, onclick) {
  return Object.assign(element(tag, label), { onclick });
}

function inState(state, made) {
  made.dataset.state = state;
  return made;
}

function swatch(background) {
  const made = element("span.swatch");
  made.style.background = background;
  return made;
}

function definitions(pairs) {
  const known = pairs.filter(([, value]) => value !== null);
  return element(
    "dl",
    known.map(([term, value]) => [element("dt", term), element("dd", value)]),
  );
}

/** Buttons of which one is pressed. With one label there is nothing to choose. */
function fillSwitch(parent, labels, pressed, choose) {
  const buttons = labels.map((label, number) => button("button", label, () => choose(number)));
  buttons.forEach((made, number) => made.setAttribute("aria-pressed", number === pressed));
  refill(parent, labels.length > 1 && buttons);
}

/** If one of its buttons had the focus, the new button in that place gets it. */
function refill(parent, ...children) {
  const buttons = () => [...parent.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  fill(parent, ...children);
  buttons()[focused]?.focus({ preventScroll: true });
}

function withAttributes(made, attributes) {
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  return made;
}
