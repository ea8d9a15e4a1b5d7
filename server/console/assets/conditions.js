// The editor of conditions. It works on the rule's own JSON, so whatever it does not touch is kept.
import {
  assign,
  button,
  callAPI,
  checkbox,
  data,
  h,
  input,
  item,
  length,
  line,
  numberOf,
  select,
  textOf,
  timeInput,
} from "./form.js";

// boxes has the element of each condition, for showing where an error is.
export const boxes = new WeakMap();
// comparisons remembers what was chosen for a range whose bounds are not typed yet.
const comparisons = new WeakMap();

const columns = (relation) => data.fields[relation] ?? [];
const noteOf = (relation, name) => data.notes[`${relation}/${name}`] ?? {};
const words = (name) =>
  name
    .replace(/^(week\.|property_)/, "")
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replaceAll(".", ": ")
    .replaceAll("_", " ")
    .toLowerCase();
export const labelOf = (relation, name) => noteOf(relation, name).label ?? words(name);
const optionsOf = (relation, list = columns(relation)) => list.map((c) => [c.name, labelOf(relation, c.name)]);
export const properties = () => columns("events").filter((c) => !c.meaning);
const tables = Object.keys(data.fields)
  .filter((r) => r.startsWith("related "))
  .map((r) => r.slice("related ".length));

const relationOf = (relation, field) => (relation === "users" && field?.startsWith("week.") ? "week" : relation);
const columnOf = (relation, field) => columns(relationOf(relation, field)).find((c) => c.name === field);

// kindOf returns which controls suit a field. For an unknown field, it goes by a sample value.
function kindOf(relation, field, sample) {
  const known = columnOf(relation, field)?.class ?? (typeof sample === "string" ? "text" : "number");
  if (/number/.test(known)) return "number";
  if (/date|time/.test(known)) return "time";
  return /true/.test(known) ? "truth" : "text";
}

function fieldSelect(relation, current, label, choose) {
  const options =
    relation === "users"
      ? [
          ["About the user", optionsOf("users")],
          ["Last week’s report", optionsOf("week")],
        ]
      : optionsOf(relation, relation === "events" ? properties() : undefined);
  if (!current || !columnOf(relation, current) || (relation === "events" && columnOf(relation, current).meaning))
    options.unshift([current ?? "", current ?? "Choose…"]);
  return select(label, current ?? "", options, choose);
}

export const eventInput = (object, key, label) => input(object, key, label, { list: "events", placeholder: "event" });

// suggestions returns the id of a list of a field's common values, which fills itself.
function suggestions(relation, field) {
  const id = `values ${relation} ${field}`;
  if (!document.getElementById(id)) {
    const list = document.body.appendChild(h("datalist", { id }));
    callAPI("values?" + new URLSearchParams({ relation: relationOf(relation, field), field })).then((values) =>
      list.append(...(values.error ? [] : values).map((value) => h("option", { value }))),
    );
  }
  return id;
}

const comparisonNames = [
  ["least", "at least"],
  ["most", "at most"],
  ["above", "more than"],
  ["below", "less than"],
  ["between", "between"],
];
const timeNames = [
  ["least", "on or after"],
  ["most", "on or before"],
  ["above", "after"],
  ["below", "before"],
  ["between", "between"],
];

function comparisonOf(range) {
  if (comparisons.has(range)) return comparisons.get(range);
  if (range.left != null && range.right != null) return "between";
  if (range.right != null) return range.includeRight === false ? "below" : "most";
  return range.includeLeft === false ? "above" : "least";
}

function compare(range, comparison) {
  const value = range.left ?? range.right;
  for (const key of ["left", "right", "includeLeft", "includeRight"]) delete range[key];
  assign(range, ["most", "below"].includes(comparison) ? "right" : "left", value);
  if (comparison === "above") range.includeLeft = false;
  if (comparison === "below") range.includeRight = false;
  comparisons.set(range, comparison);
}

// A date picker would drop a time of day, so a value that has one is edited as text.
const dateInputType = (value) => (textOf(value).length <= 10 ? "date" : "text");

function bounds(range, kind) {
  const comparison = comparisonOf(range);
  comparisons.set(range, comparison);
  const bound = (key, label) => {
    const dated = typeof range[key] === "string" || (kind === "time" && range[key] == null);
    return input(range, key, label, { type: dated ? dateInputType(range[key]) : "number" });
  };
  const included = (key) =>
    checkbox("included", range[key] !== false, (yes) => assign(range, key, yes ? undefined : false));
  if (comparison === "between")
    return [bound("left", "From"), included("includeLeft"), "and", bound("right", "To"), included("includeRight")];
  return bound(["most", "below"].includes(comparison) ? "right" : "left", "Value");
}

const tests = ["range", "in", "equals", "exists", "contains"];
const isNegatedTest = (c) =>
  c.name === "not" &&
  c.conditions.length === 1 &&
  tests.includes(c.conditions[0].name) &&
  c.conditions[0].name !== "range";

// replaceContent gives a condition another content, in place.
function replaceContent(c, content) {
  for (const key of Object.keys(c)) delete c[key];
  Object.assign(c, content);
}

// A test is shown as one line, also where it is the only part of a "not".
function testLines(c, relation) {
  const negated = isNegatedTest(c);
  const test = negated ? c.conditions[0] : c;
  const kind = kindOf(relation, test.field, test.value ?? test.values?.[0] ?? test.left ?? test.right ?? "");
  const operator = test.name === "range" ? comparisonOf(test) : (negated ? "not " : "") + test.name;
  const operators = [
    ["equals", "is"],
    ["not equals", "is not"],
  ];
  if (kind !== "truth" || test.name === "in") operators.push(["in", "is one of"], ["not in", "is none of"]);
  if (kind === "number" || kind === "time" || test.name === "range")
    operators.push(...(kind === "time" ? timeNames : comparisonNames).map(([value, text]) => [value, "is " + text]));
  if (kind === "text" || test.name === "contains")
    operators.push(["contains", "has the tag"], ["not contains", "lacks the tag"]);
  operators.push(["exists", "is known"], ["not exists", "is not known"]);
  const choose = (field, chosen) => {
    const name = chosen.replace("not ", "");
    const same = field === test.field;
    const fresh = { name: tests.includes(name) ? name : "range", field };
    if (fresh.name === "range" && same) assign(fresh, "left", test.left ?? test.right ?? test.value);
    if (name === "equals" || name === "contains") {
      const kept = same ? test.value : undefined;
      assign(fresh, "value", kindOf(relation, field, "") === "truth" ? true : kept);
    }
    if (name === "in") fresh.values = (same && test.values) || [];
    comparisons.delete(c);
    replaceContent(c, chosen === name ? fresh : { name: "not", conditions: [fresh] });
    if (fresh.name === "range") compare(c, chosen);
  };
  const description =
    noteOf(relationOf(relation, test.field), test.field).description ?? columnOf(relation, test.field)?.meaning;
  return [
    line(
      fieldSelect(relation, test.field, "Field", (field) =>
        choose(field, ["number", "time"].includes(kindOf(relation, field, "")) ? "least" : "equals"),
      ),
      test.field && [
        select("Test", operator, operators, (chosen) => choose(test.field, chosen)),
        operands(test, kind, relation),
      ],
    ),
    description && description !== "as loaded" && h("small", {}, description),
  ];
}

function operands(test, kind, relation) {
  const read = (text) => (kind === "number" && /^-?\d+(\.\d+)?$/.test(text) ? numberOf(text) : text);
  switch (test.name) {
    case "range":
      return bounds(test, kind);
    case "exists":
      return null;
    case "in":
      return input(test, "values", "Values", {
        class: "wide",
        placeholder: "with commas between them",
        list: suggestions(relation, test.field),
        show: (values) => (values ?? []).map(textOf).join(", "),
        read: (text) =>
          text
            .split(/[,，]/)
            .map((part) => part.trim())
            .filter(Boolean)
            .map(read),
      });
  }
  if (kind === "truth")
    return select(
      "Value",
      textOf(test.value),
      [
        ["true", "yes"],
        ["false", "no"],
      ],
      (chosen) => {
        test.value = chosen === "true";
      },
    );
  return input(
    test,
    "value",
    "Value",
    kind === "time" ? { type: dateInputType(test.value) } : { read, list: suggestions(relation, test.field) },
  );
}

const windows = [
  ["none", "at any time"],
  ["sliding", "in the last…"],
  ["fixed", "between two dates"],
  ["any", "within any stretch of…"],
  ["before", "before another event"],
  ["after", "after another event"],
];

function windowLines(c, rule) {
  const w = c.timeWindow ?? { type: "none" };
  const choice = select("When", w.type, windows, (type) => {
    const placed = { length: w.length ?? "1d", within: w.within ?? "all" };
    const anchored = { type, ...placed, event: w.event ?? rule.triggerEvent };
    const byType = {
      none: undefined,
      sliding: { type, length: w.length ?? "7d" },
      fixed: { type },
      any: { type, ...placed },
      before: anchored,
      after: anchored,
    };
    assign(c, "timeWindow", byType[type]);
  });
  if (w.type === "none") return line(choice);
  if (w.type === "sliding") return line(choice, length(w, "length", "Length"));
  if (w.type === "fixed") return line(choice, timeInput(w, "start", "Start"), "up to", timeInput(w, "end", "End"));
  const anchored = w.type !== "any";
  const fired = anchored && rule.type === "trigger" && w.event && w.event === rule.triggerEvent;
  const limited = w.within && w.within !== "all";
  return [
    anchored
      ? line(choice, eventInput(w, "event", "Other event"), "by up to", length(w, "length", "Length"))
      : line(choice, length(w, "length", "Length")),
    fired
      ? h("small", {}, "That is the event which sets this campaign off.")
      : line(
          "Look at",
          anchored
            ? select(
                "Which",
                w.occurrence ?? "",
                [
                  ["", "any such event"],
                  ["first", "the first such event"],
                  ["last", "the last such event"],
                ],
                (chosen) => assign(w, "occurrence", chosen),
              )
            : "stretches",
          select(
            "How far back",
            limited ? "some" : "all",
            [
              ["all", "in all history"],
              ["some", "in the last…"],
            ],
            (chosen) => {
              w.within = chosen === "all" ? "all" : "30d";
            },
          ),
          limited && length(w, "within", "Look back"),
        ),
    properties().length + (w.same?.length ?? 0) > 0 && samePropertiesLine(w),
  ];
}

// samePropertiesLine has a select for each property that both events must share, and an empty one to add another.
function samePropertiesLine(w) {
  const propertySelect = (name, i) => {
    const addText = i > 0 ? "and…" : "(no need)";
    const unknown = name && !columnOf("events", name) ? [{ name }] : [];
    const options = [["", name ? "(remove)" : addText], ...optionsOf("events", [...properties(), ...unknown])];
    return select("Same property", name, options, (chosen) => {
      const same = [...(w.same ?? []), ""].with(i, chosen).filter(Boolean);
      assign(w, "same", same.length > 0 ? same : undefined);
    });
  };
  return line("Both events must have the same", [...(w.same ?? []), ""].map(propertySelect));
}

function aggregateLines(c, rule) {
  const isEvent = c.name === "event";
  const relation = isEvent ? "events" : "related " + c.table;
  const counts = (c.function ?? "count") === "count";
  const functions = [
    ["count", isEvent ? "The number of times" : "The number of rows"],
    ["sum", "The total"],
    ["avg", "The average"],
    ["min", "The lowest"],
    ["max", "The highest"],
    ["distinct", "The number of different"],
  ];
  const kind = ["min", "max"].includes(c.function) ? kindOf(relation, c.field) : "number";
  return [
    line(
      select("Measure", c.function ?? "count", functions, (chosen) => {
        c.function = chosen;
        if (chosen === "count") delete c.field;
      }),
      (!counts || c.field) &&
        fieldSelect(relation, c.field, "Measured field", (field) => {
          c.field = field;
        }),
      isEvent
        ? [counts ? "they did" : "of", eventInput(c, "eventName", "Event")]
        : [
            "in",
            select(
              "Table",
              c.table,
              tables.map((t) => [t, t]),
              (table) => {
                c.table = table;
              },
            ),
          ],
      "is",
      select("Comparison", comparisonOf(c.range), kind === "time" ? timeNames : comparisonNames, (chosen) =>
        compare(c.range, chosen),
      ),
      bounds(c.range, kind),
    ),
    isEvent && windowLines(c, rule),
    c.conditions?.length > 0
      ? [h("small", {}, "Counting only those where:"), conditionList(c.conditions, relation, rule)]
      : line(
          button("+ Only some of them", () => {
            c.conditions = [{ name: "equals" }];
          }),
        ),
  ];
}

function conditionLines(c, relation, rule) {
  if (tests.includes(c.name) || isNegatedTest(c)) return testLines(c, relation);
  if (c.name === "event" || c.name === "related") return aggregateLines(c, rule);
  return [
    line(
      select(
        "Group",
        c.name,
        [
          ["and", "All of these"],
          ["or", "Any of these"],
          ["not", "Everyone except those with all of these"],
        ],
        (chosen) => {
          c.name = chosen;
        },
      ),
    ),
    conditionList(c.conditions, relation, rule),
  ];
}

// conditionList edits conditions on users or, with another relation, on an aggregate's rows.
export function conditionList(list, relation, rule) {
  const add = (text, fresh) => button("+ " + text, () => list.push(fresh));
  const boxOf = (c) => {
    const box = item(list, c, conditionLines(c, relation, rule));
    boxes.set(c, box);
    return box;
  };
  const once = () => ({ function: "count", range: { left: 1 } });
  return h(
    "div",
    { class: "list" },
    list.map(boxOf),
    line(
      add(relation === "users" ? "Who they are" : "Test", { name: "equals" }),
      relation === "users" && [
        add("What they did", { name: "event", ...once() }),
        tables.length > 0 && add("What they have", { name: "related", table: tables[0], ...once() }),
      ],
      add("Group", { name: "or", conditions: [] }),
    ),
  );
}
