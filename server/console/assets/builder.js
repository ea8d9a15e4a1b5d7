// The campaign builder: when, who and what, with a live count.
import { boxes, conditionList, eventInput, labelOf, properties } from "./conditions.js";
import {
  assign,
  button,
  byId,
  callAPI,
  checkbox,
  data,
  debounced,
  editor,
  h,
  input,
  item,
  length,
  line,
  numberOf,
  redraw,
  remark,
  select,
  textOf,
  timeInput,
} from "./form.js";

const rule = data.rule ?? { type: "usual", pushRules: [{ pushType: "sms" }] };
const conditions = [...(rule.statusConditions ?? []), ...(rule.eventConditions ?? [])];
if (!data.version) delete rule.batchId;
if (typeof rule.goal === "string") rule.goal = { event: rule.goal };
let timing = initialTiming();
let count = null;

function initialTiming() {
  if (rule.type !== "usual") return rule.type;
  if (rule.at) return "at";
  return rule.schedule ? "schedule" : "now";
}

// Each timing is [value, title, detail].
const timings = [
  ["now", "When I say", "Once, by hand"],
  ["at", "At a time", "Once, by itself"],
  ["schedule", "Regularly", "To each new match"],
  ["trigger", "After an event", "As each user acts"],
  ["slot", "In the app", "A banner or screen"],
];

// setTiming switches the rule to another way of going out, and drops the keys of the previous one.
function setTiming(chosen) {
  timing = chosen;
  for (const key of ["at", "schedule", "triggerEvent", "after", "slot", "priority", "content"]) delete rule[key];
  rule.type = ["trigger", "slot"].includes(chosen) ? chosen : "usual";
  const defaults = { schedule: { schedule: "0 10 * * *" }, trigger: { after: "0m" }, slot: { content: { title: "" } } };
  Object.assign(rule, defaults[chosen]);
}

function scheduleLine() {
  const [simple, minute, hour, day] = /^(\d+) (\d+) \* \* ([0-6*])$/.exec(rule.schedule ?? "") ?? [];
  const days = [
    ["*", "Every day"],
    ...["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"].map((name, i) => [
      String(i),
      "Every " + name,
    ]),
    ["other", "By a cron line"],
  ];
  const time = { value: simple && `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` };
  const cron = (clock, weekday) => `${Number(clock.slice(3, 5))} ${Number(clock.slice(0, 2))} * * ${weekday}`;
  const readTime = (clock) => {
    time.value = clock;
    return cron(clock, day);
  };
  return line(
    select("Days", simple ? day : "other", days, (chosen) => {
      rule.schedule = chosen === "other" ? "0 10 1 * *" : cron(time.value || "10:00", chosen);
    }),
    simple
      ? ["at", input(rule, "schedule", "Time", { type: "time", show: () => time.value, read: readTime })]
      : input(rule, "schedule", "Cron line"),
    h("small", {}, data.zone),
  );
}

function whenCard() {
  const fixedType = (value) =>
    data.version > 0 && (["trigger", "slot"].includes(value) ? value : "usual") !== rule.type;
  const details = {
    at: () => line("Send it at", timeInput(rule, "at", "Time"), h("small", {}, data.zone)),
    schedule: scheduleLine,
    trigger: () =>
      line(
        "When someone does",
        eventInput(rule, "triggerEvent", "Trigger event"),
        "wait",
        length(Object.assign(rule, { after: rule.after ?? "0m" }), "after", "Delay"),
        "and then test the conditions.",
      ),
    slot: () =>
      line(
        "Show it in the slot",
        input(rule, "slot", "Slot", { placeholder: "launch" }),
        "with priority",
        input(rule, "priority", "Priority", { type: "number", placeholder: 0 }),
        h("small", {}, "The highest wins."),
      ),
  };
  return card(
    "When does it go out?",
    h(
      "div",
      { class: "choices" },
      timings
        .filter(([value]) => !fixedType(value))
        .map(([value, title, detail]) =>
          h(
            "label",
            {},
            h("input", {
              type: "radio",
              name: "timing",
              value,
              checked: value === timing,
              onchange: () => {
                setTiming(value);
                redraw();
              },
            }),
            title,
            h("small", {}, detail),
          ),
        ),
    ),
    details[timing]?.(),
  );
}

// whoIntroduction returns what stands above the list of conditions.
function whoIntroduction() {
  if (conditions.length > 0) return h("p", { class: "quiet" }, "Users who meet all of these:");
  if (rule.type !== "usual") return h("p", { class: "quiet" }, "Everyone, unless you add a condition.");
  return checkbox("Everyone, with no conditions", rule.everyone === true, (yes) =>
    assign(rule, "everyone", yes || undefined),
  );
}

function whoCard() {
  return card("Who gets it?", whoIntroduction(), conditionList(conditions, "users", rule));
}

function variables() {
  const options = (scope, relation, list) => list.map((c) => [`#{${scope}.${c.name}}`, labelOf(relation, c.name)]);
  return [
    ["", "Insert…"],
    ["#{link}", "link to their report"],
    ["About the user", options("userInfo", "users", data.fields.users)],
    ["About the event", rule.type === "trigger" ? options("event", "events", properties()) : []],
    ["Last week’s report", data.weekVariables.map((name) => [`#{week.${name}}`, labelOf("week", "week." + name)])],
  ];
}

function pushItem(push) {
  const text = h(
    "textarea",
    {
      rows: 3,
      "aria-label": "Message",
      placeholder: push.pushType === "coupon" ? "A note with the coupon, if you like" : "What do you want to say?",
      oninput: () => {
        assign(push, "content", text.value);
        editor.edited();
      },
    },
    push.content ?? "",
  );
  const box = item(
    rule.pushRules,
    push,
    line(
      select(
        "Kind",
        push.pushType,
        [
          ["sms", "Text message"],
          ["app", "App notification"],
          ["wx", "WeChat message"],
          ["coupon", "Coupon"],
        ],
        (chosen) => {
          push.pushType = chosen;
          if (chosen !== "coupon") delete push.couponId;
        },
      ),
      push.pushType === "coupon" &&
        input(push, "couponId", "Coupon", {
          placeholder: "coupon’s id",
          read: (id) => (/^[1-9]\d*$/.test(id) ? numberOf(id) : id),
        }),
      (push.pushType === "app" || push.title) && input(push, "title", "Title", { placeholder: "title, if any" }),
      input(push, "channel", "Channel", { placeholder: "channel, if any" }),
    ),
    text,
    line(
      select("Insert", "", variables(), (chosen) => {
        text.setRangeText(chosen, text.selectionStart, text.selectionEnd);
        push.content = text.value;
      }),
      h("small", {}, "Without the value, nothing is sent. Give a stand-in like this: #{userInfo.name|friend}"),
    ),
  );
  boxes.set(push, box);
  return box;
}

function contentCard() {
  const flat =
    rule.content?.constructor === Object && Object.values(rule.content).every((value) => typeof value === "string");
  if (!flat)
    return card(
      "What does the app get?",
      h("p", { class: "quiet" }, "This content was written as a file, and is kept as it is:"),
      h("code", {}, JSON.stringify(rule.content)),
    );
  const pairs = Object.entries(rule.content);
  const keep = () => {
    rule.content = Object.fromEntries(pairs);
    editor.edited();
  };
  const part = (pair, i, label, attributes) =>
    h("input", {
      "aria-label": label,
      placeholder: label.toLowerCase(),
      value: pair[i],
      ...attributes,
      oninput: ({ target }) => {
        pair[i] = target.value;
        keep();
      },
    });
  return card(
    "What does the app get?",
    h(
      "div",
      { class: "list" },
      pairs.map((pair) =>
        line(
          part(pair, 0, "Name"),
          part(pair, 1, "Value", { class: "wide" }),
          button(
            "✕",
            () => {
              pairs.splice(pairs.indexOf(pair), 1);
              keep();
            },
            { "aria-label": "Remove" },
          ),
        ),
      ),
      line(
        button("+ Value", () => {
          rule.content[""] = "";
        }),
      ),
    ),
  );
}

function sendingCards() {
  const optional = (text, key, fresh, details) =>
    line(
      checkbox(text, rule[key] != null, (yes) => assign(rule, key, yes ? fresh : undefined)),
      rule[key] != null && details(),
    );
  return [
    card(
      "What do they get?",
      h(
        "div",
        { class: "list" },
        (rule.pushRules ??= []).map(pushItem),
        line(button("+ Message", () => rule.pushRules.push({ pushType: "sms" }))),
      ),
    ),
    card(
      "Options",
      optional("Measure success by an event", "goal", { within: "7d" }, () => [
        eventInput(rule.goal, "event", "Goal"),
        "within",
        length(Object.assign(rule.goal, { within: rule.goal.within ?? "7d" }), "within", "Goal’s time"),
      ]),
      optional("Hold some users out, to compare with", "holdout", 0.1, () => [
        input(rule, "holdout", "Percent held out", {
          type: "number",
          show: (share) => Math.round(share * 1e4) / 100,
          read: (text) => text / 100,
        }),
        "%",
      ]),
      optional("Let a user get it more than once", "repeat", "7d", () => [
        "but not again within",
        length(rule, "repeat", "Least interval"),
      ]),
      optional("Drop messages that are late", "expiry", "24h", () => ["by", length(rule, "expiry", "Expiry")]),
      optional("Limit the speed", "rate", 100, () => [
        "to",
        input(rule, "rate", "Rate", { type: "number" }),
        "a second",
      ]),
    ),
  ];
}

const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), children);

// ruleToSave returns the rule as it is saved.
function ruleToSave() {
  const whole = {
    ...rule,
    statusConditions: conditions.filter((c) => c.name !== "event"),
    eventConditions: conditions.filter((c) => c.name === "event"),
  };
  if (conditions.length > 0) delete whole.everyone;
  if (rule.type === "slot")
    for (const key of ["pushRules", "goal", "holdout", "repeat", "expiry", "rate"]) delete whole[key];
  return whole;
}

// missing has, for each key of a rule, what to tell an operator who has not filled it in.
const missing = {
  batchId: "Give the campaign a name.",
  field: "Choose a field.",
  value: "Type a value.",
  eventName: "Choose an event.",
  event: "Choose an event.",
  triggerEvent: "Choose the event that sets it off.",
  content: "Write the message.",
  pushRules: "Add a message.",
  couponId: "Give the coupon’s id.",
  slot: "Name the slot.",
  start: "Choose both dates.",
  end: "Choose both dates.",
};

// hintFor returns simple words for an error that only means that the form is not finished, and else null.
function hintFor(error, path) {
  if (error.startsWith("it is missing")) return missing[path.split(".").pop()];
  if (error.includes('needs "left"')) return "Type a number.";
  if (error.includes("has no conditions")) return "Add a condition, or tick “Everyone”.";
  return null;
}

// showError shows an error, and marks the innermost box on its path.
function showError({ path = "", error }, whole, kind) {
  let at = whole;
  let box;
  for (const step of path.split(/[.[\]]+/).filter(Boolean)) {
    at = at?.[step];
    box = boxes.get(at) ?? box;
  }
  if (kind === "error" || !error.startsWith("it ")) box?.classList.add("wrong");
  const hint = hintFor(error, path);
  byId("remarks").replaceChildren(remark(hint ? kind : "error", hint ?? error));
}

function countedText() {
  const users = count === 1 ? "user" : "users";
  if (rule.type === "trigger") return `${users} would pass the conditions now`;
  return count === 1 ? "user matches" : "users match";
}

const recount = debounced(async (signal) => {
  // The count need not wait for the name or the message.
  const whole = ruleToSave();
  const counted = { ...whole, goal: whole.goal?.event ? whole.goal : undefined };
  if (whole.pushRules?.some((push) => (push.pushType === "coupon" ? !push.couponId : !push.content)))
    delete counted.pushRules;
  const answer = await callAPI("check", counted, signal);
  if (signal.aborted) return;
  count = answer.count ?? null;
  byId("count").textContent = count?.toLocaleString("en") ?? "–";
  byId("count").classList.remove("stale");
  byId("counted").textContent = countedText();
  byId("remarks").replaceChildren(...(answer.warnings ?? []).map((text) => remark("warning", text)));
  byId("preview").replaceChildren(
    ...(answer.preview?.messages ?? []).map((m) =>
      h(
        "p",
        { class: "bubble" },
        h("small", {}, `${m.pushType} to ${answer.preview.ssoid}`),
        m.reason
          ? h("span", { class: "error" }, "Would fail: " + m.reason)
          : [m.title && h("b", {}, m.title, "\n"), m.content || "Coupon " + textOf(m.couponId)],
      ),
    ),
  );
  if (answer.error) showError(answer, whole, "warning");
  else byId("save").disabled = false;
});

editor.draw = () => [
  card(
    "Name",
    input(rule, "batchId", "Name", { placeholder: "spring-offer", disabled: data.version > 0 }),
    " ",
    input(rule, "title", "Description", { placeholder: "A description, if you like", size: 44 }),
  ),
  whenCard(),
  whoCard(),
  ...(rule.type === "slot" ? [contentCard()] : sendingCards()),
];

editor.edited = () => {
  document.querySelectorAll(".wrong").forEach((box) => box.classList.remove("wrong"));
  byId("count").classList.add("stale");
  byId("save").disabled = true;
  byId("consequence").textContent =
    timing === "now" ? "Saving sends nothing. You send it on the next page." : "You are asked before it takes effect.";
  recount();
};

async function save() {
  const whole = ruleToSave();
  const answer =
    timing === "at" && !rule.at ? { error: "Choose the time." } : await callAPI("apply?version=" + data.version, whole);
  if (answer.error) showError(answer, whole, "error");
  else location.assign(answer.next);
}

byId("save").addEventListener("click", () => {
  if (timing === "now") return save();
  const stopped = data.state && data.state !== "active";
  const effects = {
    at: "It will be sent by itself at the time that you chose, or at once if that has passed.",
    schedule: "It will be sent by itself, on its schedule.",
    trigger: "From now on, each such event may send it.",
    slot: "The app starts showing it within seconds.",
  };
  const effect = stopped ? `It stays ${data.state}, and sends nothing until you resume it.` : effects[timing];
  byId("question").textContent = `${count.toLocaleString("en")} ${byId("counted").textContent}. ${effect}`;
  byId("confirm").returnValue = "";
  byId("confirm").showModal();
});
byId("confirm").addEventListener("close", ({ target }) => target.returnValue === "yes" && save());
document.body.append(
  h(
    "datalist",
    { id: "events" },
    (data.events ?? []).map((value) => h("option", { value })),
  ),
);
redraw();
