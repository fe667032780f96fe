// The owner's page. The token is kept for this tab alone, and is taken out of the address.

import { byId, complain, element, link, newKey, request, shown } from "./common.js";

const ROWS = 200, RECENT = 15, POLL = 3000;

if (link.get("token")) sessionStorage.setItem("manyarms token", link.get("token"));
history.replaceState(null, "", location.pathname + location.search);
let token = sessionStorage.getItem("manyarms token");
let name = new URLSearchParams(location.search).get("study");
let study, seen = "", refreshing = Promise.resolve();

const call = (path, body, headers) => request(token, `/${encodeURIComponent(name)}${path}`, { body, headers });
const isDuel = () => study.family === "dueling";

function actionText(action) {
  if (Array.isArray(action) && isDuel()) {
    return action.map((side) => (typeof side === "string" ? side : actionText({ ...side }))).join("  vs  ");
  }
  if (typeof action !== "object") return String(action);
  // With all the digits that the server gave, since this is what is to be tried.
  return Object.entries(action).map(([key, value]) => `${key} = ${value}`).join(", ");
}

function table(id, rows, empty) {
  if (!rows.length) return byId(id).replaceChildren(element("p", { className: "quiet" }, empty));
  const columns = Object.keys(rows[0]).filter((key) => rows.some((row) => row[key] !== null && row[key] !== false));
  const style = (key) => ({ className: rows.some((row) => typeof row[key] === "number") ? "number" : "" });
  const cell = (value) => (value instanceof Node ? value : shown(value));
  const head = element("tr", {}, ...columns.map((key) => element("th", { scope: "col", ...style(key) }, key)));
  const body = rows.map((row) => element("tr", {}, ...columns.map((key) => element("td", style(key), cell(row[key])))));
  byId(id).replaceChildren(element("table", {}, element("thead", {}, head), element("tbody", {}, ...body)));
}

// The form is frozen meanwhile, and its key changes only on success, so nothing counts twice.
async function change(form, path, body) {
  form.inert = true;
  try {
    await call(path, body(), { "Idempotency-Key": (form.dataset.key ||= newKey()) });
    form.dataset.key = "";
    form.reset();
    complain("");
    await refresh(true);
  } catch (error) {
    if (error.status) form.dataset.key = "";
    complain(error.message);
  }
  form.inert = false;
}

function submits(form, path, body) {
  form.onsubmit = (event) => {
    event.preventDefault();
    change(form, path, body);
  };
  return form;
}

function valueField(label, value = "") {
  if (!isDuel()) return element("input", { type: "number", step: "any", required: true, ariaLabel: label, defaultValue: value });
  const choices = new Map([["", "Who won?"], [1, "The first won"], [0.5, "A tie"], [0, "The second won"]]);
  if (!choices.has(value)) choices.set(value, String(value));
  const options = [...choices].map(([score, text]) => new Option(text, score, score === value, score === value));
  return element("select", { required: true, ariaLabel: label }, ...options);
}

function resultForm(id, value, [label, path], others) {
  const field = valueField(`Result of ${id}`, value), form = element("form", { className: "row" }, field);
  form.append(element("button", { ariaLabel: `${label} ${id}` }, label));
  for (const [label, path] of others) {
    const onclick = () => change(form, path, () => ({ id }));
    form.append(element("button", { type: "button", className: "link", ariaLabel: `${label} ${id}`, onclick }, label));
  }
  return submits(form, path, () => ({ id, value: Number(field.value) }));
}

function buildForms() {
  const labelled = (text, field) => element("label", {}, text, field);
  const contextField = () => element("input", { required: true, placeholder: "as JSON" });
  const [asked, observed] = [contextField(), contextField()];
  const context = (field) => (study.has_context ? JSON.parse(field.value) : null);
  const ifContext = (field) => (study.has_context ? [labelled("context", field)] : []);
  const cells = study.columns.map(() => element("input")), value = valueField("value");
  cells.forEach((cell) => cell.setAttribute("list", "names"));
  byId("ask").replaceChildren(...ifContext(asked), element("button", {}, "Ask for the next thing to try"));
  byId("observe").replaceChildren(
    ...cells.map((cell, place) => labelled(study.columns[place], cell)),
    ...ifContext(observed),
    labelled("value", value),
    element("button", {}, "Add the result"),
  );
  submits(byId("ask"), "/ask", () => ({ context: context(asked) }));
  submits(byId("observe"), "/observe", () => ({
    cells: cells.map((cell) => cell.value.trim()), value: Number(value.value), context: context(observed),
  }));
}

function historyRow(row) {
  // A column of ours has underscores added if an axis took its name.
  const own = (key) => (study.columns.some((each) => each.toLowerCase() === key) ? own(`${key}_`) : key);
  const { [own("id")]: id, [own("value")]: value, [own("time")]: time, [own("ticket")]: _, ...rest } = row;
  return {
    [own("id")]: id,
    ...rest,
    [own("time")]: new Date(time).toLocaleString(),
    [own("value")]: resultForm(id, value, ["Amend", "/amend"], [["Retract", "/retract"]]),
  };
}

async function draw(isForced) {
  const isFirst = !study;
  study = await call("");
  const state = JSON.stringify([study.results, study.open_tickets, study.names.length]);
  const isTyping = document.activeElement.closest("#pending, #history");
  if (!isForced && (state === seen || isTyping)) return;
  seen = state;
  if (isFirst) buildForms();
  const [verdict, status, pending, recent, failed] = await Promise.all([
    study.results ? call("/recommend") : { summary: "There are no results yet.", notes: [] },
    call("/status"), call(`/pending?last=${ROWS}&rounded=true`), call(`/history?last=${RECENT}`), call(`/failures?last=${ROWS}`),
  ]);
  byId("title").textContent = document.title = name;
  byId("verdict").textContent = verdict.summary;
  byId("verdict").className = verdict.decided ? "decided" : "";
  byId("notes").replaceChildren(...verdict.notes.map((note) => element("li", {}, note)));
  byId("about").textContent = `${study.policy} on ${study.space}. Results: ${study.results}. Open tickets: ${study.open_tickets}.`;
  byId("voting-link").hidden = !study.voting_token;
  byId("voting-link").href = `vote#${new URLSearchParams({ study: name, token: study.voting_token })}`;
  byId("names").replaceChildren(...study.names.map((each) => new Option(each)));
  table("status", status.slice(0, ROWS), "There is nothing to show yet.");
  table("pending", pending.map(({ id, action, tags, conditions }) => ({
    id, try: actionText(action), conditions: conditions && actionText(conditions), voter: tags?.voter ?? null,
    result: resultForm(id, "", ["Tell", "/tell"], [["Fail", "/fail"], ["Cancel", "/cancel"]]),
  })), "None are open.");
  table("history", recent.reverse().map(historyRow), "There are none yet.");
  table("failures", failed.reverse(), "");
  byId("failed").hidden = !failed.length;
  byId("study").hidden = false;
  URL.revokeObjectURL(byId("plot").src);
  if (study.results && status.length) byId("plot").src = URL.createObjectURL(await call("/plot"));
  byId("plot").hidden = !(study.results && status.length);
}

function refresh(isForced) {
  return (refreshing = refreshing.then(() => draw(isForced)).catch((error) => complain(error.message)));
}

async function poll() {
  if (!document.hidden) await refresh(false);
  setTimeout(poll, POLL);
}

async function start() {
  byId("login").hidden = Boolean(token);
  if (!token) return byId("token").focus();
  try {
    const names = await request(token, "");
    if (!names.includes(name)) [name] = names;
    const links = names.map((each) =>
      element("a", { href: `?${new URLSearchParams({ study: each })}`, ariaCurrent: each === name ? "page" : null }, each));
    byId("studies").replaceChildren(...(names.length > 1 ? links : []));
    complain("");
    poll();
  } catch (error) {
    complain(error.status === 401 ? "That is not the owner's token." : error.message);
    byId("login").hidden = false;
  }
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("manyarms token", (token = byId("token").value.trim()));
  start();
};
byId("export").onclick = () => call("/export").then(
  (blob) => element("a", { href: URL.createObjectURL(blob), download: `${name}.csv` }).click(),
  (error) => complain(error.message),
);
start();
