// The voting page. An answer goes into an outbox that outlives the tab, and is sent from there in
// order. The next pair is fetched while the voter looks at this one.

import { byId, complain, element, link, newKey, pause, request, shown } from "./common.js";

const KEYS = {
  1: "first", a: "first", arrowleft: "first",
  2: "second", b: "second", arrowright: "second",
  t: "tie", "=": "tie", s: "skip", u: "undo",
};
const SPOKEN = { first: "Voted for option 1", second: "Voted for option 2", tie: "Tie", skip: "Skipped" };
// A second tap this soon is meant for the pair that has just gone.
const DOUBLE_TAP = 350;

const token = link.get("token");
const path = `/${encodeURIComponent(link.get("study"))}/ballots`;
const outboxPrefix = `manyarms outbox ${token} `;

let voter = localStorage.getItem("manyarms voter");
let waiting = []; // ballots to vote on; the first is on show
const cast = []; // ballots that can be undone
let onShow, isDecided = false, goesOn = false, lastButton, lastTap = -Infinity, lastStamp = 0;
let isFetching = false, isSending = false;
const troubles = { sending: "", fetching: "" };

function report(which, error) {
  const unsent = outbox().length;
  if (!error) troubles[which] = "";
  else if (error.status === 401) troubles[which] = "This link is not valid any more. Ask for a new one.";
  else if (error.status && error.status < 500) troubles[which] = `Please wait: ${error.message}.`;
  else troubles[which] = `No connection. ${unsent ? "Your votes are kept here, and will be sent." : "Trying again."}`;
  complain(troubles.sending || troubles.fetching);
}

// Each answer has an entry of its own, so that two tabs never overwrite each other's.
const outbox = () => Object.keys(localStorage).filter((key) => key.startsWith(outboxPrefix)).sort();

function post(ballot, choice) {
  lastStamp = Math.max(lastStamp + 1, Date.now());
  const body = { voter, seal: ballot.seal, choice, again: Boolean(ballot.again) };
  localStorage.setItem(`${outboxPrefix}${lastStamp} ${ballot.id}`, JSON.stringify({ id: ballot.id, body }));
}

async function send() {
  if (isSending) return;
  isSending = true;
  for (let key; (key = outbox()[0]); ) {
    const { id, body } = JSON.parse(localStorage.getItem(key));
    try {
      isDecided = (await request(token, `${path}/${id}`, { body, keepalive: true })).decided;
    } catch (error) {
      // Only an answer that can never be taken is dropped.
      if (![404, 409].includes(error.status)) {
        report("sending", error);
        await pause(1000);
        continue;
      }
    }
    localStorage.removeItem(key);
    report("sending");
  }
  isSending = false;
  show();
  fetchAhead();
}

async function media(ballot, side, place) {
  const label = `Option ${place + 1}`;
  let blob;
  try {
    blob = await request(token, `${path}/${ballot.id}/${place}`, { headers: { Seal: ballot.seal } });
  } catch (error) {
    if (error.status !== 404) throw error;
    return element("p", { className: "quiet" }, "This file is missing. Please skip the pair.");
  }
  // As data, an SVG that is opened in a tab of its own has no origin to act in.
  const src = !blob.type.includes("svg") ? URL.createObjectURL(blob) : await new Promise((done) => {
    const reader = Object.assign(new FileReader(), { onload: () => done(reader.result) });
    reader.readAsDataURL(blob);
  });
  if (side.kind === "image") return element("img", { src, alt: label });
  return element(side.kind, { src, controls: true, ariaLabel: label });
}

function content(ballot, side, place) {
  if (side.kind === "text") return element("div", { className: "text", dir: "auto" }, side.text);
  if (side.kind !== "parameters") return media(ballot, side, place);
  const rows = Object.entries(side.parameters).flatMap(([name, value]) => [
    element("dt", {}, name),
    element("dd", {}, shown(value)),
  ]);
  return element("dl", {}, ...rows);
}

async function fetchAhead() {
  if (isFetching) return;
  isFetching = true;
  let key = newKey();
  while (voter && waiting.length < 2 && (goesOn || !isDecided)) {
    const asker = voter;
    try {
      const ballot = await request(token, path, { body: { voter }, headers: { "Idempotency-Key": key } });
      ballot.contents = await Promise.all(ballot.sides.map((side, place) => content(ballot, side, place)));
      key = newKey();
      isDecided = ballot.decided;
      if (asker === voter) waiting.push(ballot);
      report("fetching");
      show();
    } catch (error) {
      if (waiting.length) break;
      report("fetching", error);
      await pause(1000);
    }
  }
  isFetching = false;
}

function show() {
  const isOver = isDecided && !goesOn, [ballot] = waiting, wasOver = !byId("decided").hidden;
  byId("welcome").hidden = Boolean(voter);
  byId("who").hidden = !voter;
  byId("decided").hidden = !voter || !isOver;
  byId("duel").hidden = !voter || isOver || !(ballot || onShow);
  byId("duel").ariaBusy = !ballot;
  byId("voter").textContent = voter;
  byId("tally").textContent = cast.length ? `${cast.length} vote${cast.length > 1 ? "s" : ""}` : "Voting";
  document.querySelector("[data-choice=undo]").ariaDisabled = !cast.length;
  if (isOver && !wasOver) byId("decided").querySelector("h2").focus();
  if (!ballot || ballot === onShow) return;
  onShow = ballot;
  byId("input").hidden = ballot.input === null;
  byId("input").replaceChildren(element("div", { className: "text", dir: "auto" }, ballot.input ?? ""));
  document.querySelectorAll(".content").forEach((box, place) => {
    box.replaceChildren(ballot.contents[place]);
    box.scrollTop = 0;
  });
  byId("input").scrollTop = 0;
  const sides = ballot.contents.map((each, place) => `Option ${place + 1}: ${each.innerText || ballot.sides[place].kind}`);
  byId("spoken").textContent = [ballot.said, ballot.input, ...sides].filter(Boolean).join(". ");
}

function choose(choice) {
  if (choice === "undo") {
    if (!voter || !cast.length) return;
    const ballot = Object.assign(cast.pop(), { again: true, said: "Undone" });
    post(ballot, choice);
    waiting.unshift(ballot);
    isDecided = false;
    onShow = null;
  } else {
    if (byId("duel").hidden || !waiting.length) return;
    const ballot = waiting.shift();
    post(ballot, choice);
    if (choice !== "skip") cast.push(ballot);
    if (waiting.length) waiting[0].said = SPOKEN[choice];
  }
  show();
  send();
  fetchAhead();
}

// The pairs that were never answered are given back. If this does not get through, they expire.
function giveBack() {
  for (const { id, seal, again } of waiting) {
    const body = { voter, seal, choice: "skip" };
    if (!again) request(token, `${path}/${id}`, { body, keepalive: true }).catch(() => {});
  }
  waiting = [];
  onShow = null;
}

function start() {
  show();
  if (!voter) byId("name").focus();
  send();
}

for (const button of document.querySelectorAll("[data-choice]")) {
  button.onclick = ({ detail, timeStamp }) => {
    const isPointer = detail > 0;
    if (isPointer && (detail > 1 || timeStamp - lastTap < DOUBLE_TAP) && button === lastButton) return;
    [lastTap, lastButton] = [timeStamp, button];
    choose(button.dataset.choice);
  };
}
addEventListener("keydown", (event) => {
  const choice = KEYS[event.key.toLowerCase()];
  const isMeantElsewhere = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")
    || (event.key.startsWith("Arrow") && event.target.matches("audio, video"));
  // A key that is held down must not vote on pair after pair, also through a button.
  if (event.repeat && event.target.matches("button") && event.key === "Enter") event.preventDefault();
  if (!choice || isMeantElsewhere || event.repeat) return;
  event.preventDefault();
  choose(choice);
});
byId("welcome").onsubmit = (event) => {
  event.preventDefault();
  localStorage.setItem("manyarms voter", (voter = byId("name").value.trim()));
  byId("name").blur();
  start();
};
byId("rename").onclick = () => {
  giveBack();
  voter = null;
  cast.length = 0;
  start();
};
byId("go-on").onclick = () => {
  goesOn = true;
  start();
};
addEventListener("pagehide", giveBack);
addEventListener("pageshow", start);
addEventListener("hashchange", () => location.reload());
