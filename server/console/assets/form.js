// The controls that both editors are made of. Each edits one key of an object in place.
// Text only ever becomes a text node or an attribute, so it is never read as markup.

// A whole number too long for JavaScript keeps its digits.
export const numberOf = (text) => (/^-?[1-9]\d{15,}$/.test(text) && JSON.rawJSON ? JSON.rawJSON(text) : Number(text));
export const textOf = (value) => value?.rawJSON ?? String(value ?? "");
export const data = JSON.parse(document.getElementById("data").textContent, (_, value, context) =>
  typeof value === "number" && context ? numberOf(context.source) : value,
);

export const byId = (id) => document.getElementById(id);

// h makes an element. Attributes named on… are listeners, and a child or value that is null or false is left out.
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

// Each editor sets these: draw returns the form's elements, and edited is called after any change.
export const editor = { edited() {}, draw() {} };

// redraw builds the form again, after a change that alters which controls there are. It keeps the focus.
export function redraw() {
  const controls = () => [...byId("form").querySelectorAll("input, select, textarea, button")];
  const focused = controls().indexOf(document.activeElement);
  byId("form").replaceChildren(...editor.draw());
  controls()[focused]?.focus({ preventScroll: true });
  editor.edited();
}

// assign sets a key, or removes it if the value is empty.
export function assign(object, key, value) {
  if (value === undefined || value === "") delete object[key];
  else object[key] = value;
}

// input edits a text or, if its type is number, a number. read may turn the text into something else.
export function input(object, key, label, { read, show = textOf, ...attributes } = {}) {
  read ??= attributes.type === "number" ? numberOf : (text) => text;
  return h("input", {
    "aria-label": label,
    value: show(object[key]),
    step: attributes.type === "number" && "any",
    ...attributes,
    oninput: ({ target }) => {
      assign(object, key, target.value === "" ? undefined : read(target.value));
      editor.edited();
    },
  });
}

// select offers [value, text] pairs, or [group, pairs].
export function select(label, current, options, choose) {
  const option = ([value, text]) =>
    Array.isArray(text)
      ? text.length > 0 && h("optgroup", { label: value }, text.map(option))
      : h("option", { value, selected: value === current }, text);
  return h(
    "select",
    {
      "aria-label": label,
      onchange: ({ target }) => {
        choose(target.value);
        redraw();
      },
    },
    options.map(option),
  );
}

export function checkbox(text, checked, choose) {
  return h(
    "label",
    {},
    h("input", {
      type: "checkbox",
      checked,
      onchange: ({ target }) => {
        choose(target.checked);
        redraw();
      },
    }),
    " ",
    text,
  );
}

export function button(text, act, attributes = {}) {
  return h(
    "button",
    {
      type: "button",
      class: "plain",
      ...attributes,
      onclick: () => {
        act();
        redraw();
      },
    },
    text,
  );
}

export const line = (...parts) => h("div", { class: "line" }, parts);

// item is a box for an element of a list, with a button that removes it.
export function item(list, element, ...children) {
  return h(
    "div",
    { class: "item" },
    children,
    button("✕", () => list.splice(list.indexOf(element), 1), { class: "plain remove", "aria-label": "Remove" }),
  );
}

const units = [
  ["s", "seconds"],
  ["m", "minutes"],
  ["h", "hours"],
  ["d", "days"],
  ["M", "months"],
];

// length edits a length of time such as 7d.
export function length(object, key, label) {
  const unit = object[key].slice(-1);
  return [
    h("input", {
      type: "number",
      min: 0,
      "aria-label": label,
      value: object[key].slice(0, -1),
      oninput: ({ target }) => {
        object[key] = target.value + unit;
        editor.edited();
      },
    }),
    select(label + ", unit", unit, units, (chosen) => {
      object[key] = object[key].slice(0, -1) + chosen;
    }),
  ];
}

// timeInput edits a time on the server's clock. One with an offset is left as text.
export function timeInput(object, key, label) {
  const plain = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/.exec(object[key] ?? "");
  if (object[key] && !plain) return input(object, key, label, { class: "wide" });
  return input(object, key, label, {
    type: "datetime-local",
    show: () => (plain ? `${plain[1]}T${plain[2] ?? "00:00"}` : ""),
  });
}

// callAPI calls the server. It returns the answer, which has an error if the server refused.
export async function callAPI(path, body, signal) {
  try {
    const response = await fetch("/console/api/" + path, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body, null, 2),
      signal,
      headers: { Accept: "application/json" },
    });
    return await response.json();
  } catch {
    return { error: "The server does not answer." };
  }
}

// debounced returns a function that runs work once the edits pause, and aborts it when they go on.
export function debounced(work) {
  let timer;
  let running;
  return () => {
    clearTimeout(timer);
    running?.abort();
    running = new AbortController();
    timer = setTimeout(work, 250, running.signal);
  };
}

export const remark = (kind, text) => h("p", { class: kind }, text[0].toUpperCase() + text.slice(1));
