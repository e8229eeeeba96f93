// The live page. Whatever comes from the server goes in as text, never as markup.

import { clock, draw, hertz } from "./chart.js";

const POLL_MS = 1500;
const STATES = {  // worst first
  alarm: ["Alarm", "A fault has persisted."],
  suspect: ["Suspect", "Recent answers name a fault, but not yet for long enough to raise an alarm."],
  sensor_fault: ["Sensor fault", "The signal is flat or heavily clipped. Check the sensor and its cable."],
  stale: ["Stale", "Nothing has arrived for a while, so the machine's condition is not known."],
  unknown: ["Unknown", "The model cannot tell. That does not mean healthy."],
  stopped: ["Stopped", "The machine is not running."],
  starting: ["Starting", "Waiting for enough signal to answer."],
  healthy: ["Healthy", "Recent answers name no fault."],
};

const $ = (selector) => document.querySelector(selector);
const when = (time) => new Date(1000 * time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
const pill = (state, text) => element("span", { className: `pill ${state}` }, text);
const asked = () => new URLSearchParams(location.hash.slice(1)).get("stream");
let shown = null;  // the name of the machine on the right
let turn = 0;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

// Replace children only when they differ, so that a click or a selection survives a refresh.
function fill(parent, children) {
  const markup = (nodes) => [...nodes].map((node) => node.outerHTML).join("");
  if (markup(children) !== markup(parent.children)) parent.replaceChildren(...children);
}

async function call(path, method = "GET") {
  const token = localStorage.getItem("token");
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(`v1/${path}`, { method, headers, signal: AbortSignal.timeout(/\.(csv|zip)/.test(path) ? 600000 : 8000) });
  if (!response.ok) throw Object.assign(new Error((await response.json()).error), { status: response.status });
  return response;
}

const get = async (path) => (await call(path)).json();
const tell = (error) => alert(`That did not work: ${error.message}`);

async function download(path, name) {
  const href = URL.createObjectURL(await (await call(path)).blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function ago(seconds) {
  if (seconds < 5) return "just now";
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(([each]) => seconds >= each);
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

function answerOf({ latest }) {
  if (!latest) return "no answer yet";
  if (latest.label === "unknown") return latest.label;
  return `${latest.label}, ${latest.wear_um == null ? `${Math.round(100 * latest.confidence)}%` : `${Math.round(latest.wear_um)} µm`}`;
}

function showMachines(streams, server) {
  const list = $("#machines");
  const cards = new Map([...list.children].map((card) => [card.dataset.name, card]));
  const wanted = $("#filter").value.toLowerCase();
  streams.forEach((stream, place) => {
    const { name, state, alarm } = stream;
    const card = cards.get(name) ?? element("a", { href: `#${new URLSearchParams({ stream: name })}` });
    cards.delete(name);
    card.dataset.name = name;
    card.className = `machine panel ${state}`;
    card.ariaCurrent = name === shown;
    card.hidden = !name.toLowerCase().includes(wanted);
    const heard = stream.last_seen ? ago(server.time - stream.last_seen) : "never heard";
    const open = alarm && `Open alarm: ${alarm.label}${alarm.acknowledged ? ", acknowledged" : ""}`;
    fill(card, [
      element("b", {}, name),
      pill(state, STATES[state][0]),
      element("span", { className: "aside" }, state === "stopped" ? heard : `${answerOf(stream)} · ${heard}`),
      ...(open ? [element("span", { className: "open" }, open)] : []),
    ]);
    if (list.children[place] !== card) list.insertBefore(card, list.children[place] ?? null);
  });
  for (const card of cards.values()) card.remove();
  $("#filter").hidden = streams.length < 12 && !wanted;
  $("#empty").hidden = streams.length > 0;

  const counts = Object.keys(STATES).map((state) => [state, streams.filter((each) => each.state === state).length]);
  fill($("#summary"), counts.filter(([, n]) => n).map(([state, n]) => pill(state, `${n} ${STATES[state][0].toLowerCase()}`)));
  const unseen = streams.filter(({ alarm }) => alarm && !alarm.acknowledged).length;
  document.title = unseen ? `(${unseen}) Judder` : "Judder";
}

function showServer({ banner, problems, refusals, model, alarm_on, version }) {
  const notices = [...(banner ? [["info", banner]] : []), ...problems.map((text) => ["alarm", text])];
  fill($("#notices"), notices.map(([className, text]) => element("p", { className }, text)));
  $("#refused").hidden = !refusals.length;
  $("#refused summary").textContent = `Refused input (${refusals.length})`;
  fill($("#refused ul"), refusals.reverse().map((each) => element("li", {}, `${when(each.time)}, ${each.stream}: ${each.error}`)));
  $("footer").textContent = `Judder ${version}, with the model ${model}. Alarms on: ${alarm_on.join(", ")}.`;
}

function showFacts(stream) {
  const { state, latest, settings } = stream;
  $("#name").textContent = stream.name;
  fill($("#state"), [pill(state, STATES[state][0])]);
  $("#meaning").textContent = STATES[state][1];
  const facts = {
    "Latest answer": answerOf(stream),
    "Last heard": stream.last_seen && when(stream.last_seen),
    File: latest?.file,
    Asset: latest?.asset,
    Speed: settings.rpm && `${settings.rpm} rpm`,
    Bearing: settings.bearing,
    "Sample rate": settings.sample_rate && `${+settings.sample_rate} Hz`,
  };
  const given = Object.entries(facts).filter(([, value]) => value);
  fill($("#facts"), given.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))));
  fill($("#notes"), [...new Set([latest?.summary, ...(latest?.findings ?? []).map((each) => each.summary), ...(latest?.notes ?? [])])].filter(Boolean).map((note) => element("li", {}, note)));
}

function showAlarms(alarms) {
  const rows = alarms.map(({ id, label, raised, cleared, cause, acknowledged, has_recording }) => {
    const story = [`Raised ${when(raised)}.`, acknowledged && `Acknowledged ${when(acknowledged)}.`];
    story.push(cleared ? `Cleared ${when(cleared)}: ${cause}.` : "Still open.");
    const acknowledge = () => call(`alarms/${id}/acknowledge`, "POST").then(refresh, tell);
    const save = () => download(`alarms/${id}/recording`, `alarm-${id}.parquet`).catch(tell);
    return element(
      "li",
      { className: cleared ? "cleared" : "alarm", id: `alarm-${id}` },
      element("div", {}, element("b", {}, label), element("span", { className: "aside" }, story.filter(Boolean).join(" "))),
      !acknowledged && element("button", { className: "primary", onclick: acknowledge }, "Acknowledge"),
      has_recording && element("button", { onclick: save }, "Signal"),
    );
  });
  fill($("#alarms"), rows.length ? rows : [element("li", { className: "aside" }, "None.")]);
}

function showTrend(trend, alarms, span, now, unit) {
  // A young stream fills the width; a pause well past the usual one breaks the line.
  const x = [Math.min(Math.max(now - span, trend[0]?.time ?? 0), now - span / 10), now];
  const steps = trend.slice(1).map((each, n) => each.time - trend[n].time).sort((a, b) => a - b);
  const shared = { x, axis: clock, height: 130, gap: 4 * steps[steps.length >> 1] };
  shared.bands = alarms.map((alarm) => [alarm.raised, alarm.cleared ?? now]);
  for (const [key, caption, scale] of [
    ["score", "Probability of a fault, %", 100],
    ["wear_um", "Wear, µm", 1],
    ["level", `RMS${unit ? `, ${unit}` : ""}`, 1],
  ]) {
    const points = trend.map((each) => [each.time, each[key] === null ? null : scale * each[key]]);
    const top = key === "score" ? 100 : 1.15 * Math.max(0, ...points.map(([, y]) => y)) || 1;
    if (key === "wear_um" && points.every(([, y]) => y === null)) $("#wear_um").replaceChildren();
    else draw($(`#${key}`), { ...shared, caption, points, y: [0, top] });
  }
}

function showSpectrum(spectrum) {
  if (!spectrum) return fill($("#spectrum"), [element("figcaption", {}, "No signal since the server started.")]);
  const { db, step_hz, channel, unit } = spectrum;
  const top = 10 * Math.ceil(Math.max(...db) / 10);
  draw($("#spectrum"), {
    caption: `${channel}, dB${unit ? ` re 1 (${unit})²/Hz` : ""}`,
    points: db.map((value, n) => [n * step_hz, value]),
    x: [0, (db.length - 1) * step_hz],
    y: [Math.min(Math.max(10 * Math.floor(Math.min(...db.slice(1)) / 10), top - 90), top - 30), top],
    axis: hertz,
    height: 190,
  });
}

async function update(mine) {
  const [server, streams] = await Promise.all([get("server"), get("streams")]);
  const rank = ({ alarm, state }) => (alarm ? (alarm.acknowledged ? -1 : -2) : Object.keys(STATES).indexOf(state));
  streams.sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name, [], { numeric: true }));
  const wide = matchMedia("(min-width: 761px)").matches;
  const stream = streams.find((each) => each.name === asked()) ?? (wide ? streams[0] : null);
  const [name, span] = [encodeURIComponent(stream?.name), +$("#span").value];
  const [alarms, trend, spectrum] = !stream ? [] : await Promise.all([
    get(`alarms?limit=50&stream=${name}`),
    get(`streams/${name}/trend?span_s=${span}`),
    get(`streams/${name}/spectrum`),
  ]);
  if (mine !== turn) return;
  shown = stream?.name;
  [$("main").hidden, $("#login").hidden, $("article").hidden] = [false, true, !stream];
  showServer(server);
  showMachines(streams, server);
  if (!stream) return;
  showFacts(stream);
  showAlarms(alarms);
  showTrend(trend, alarms, span, server.time, spectrum?.unit);
  showSpectrum(spectrum);
}

async function refresh() {
  const mine = ++turn;
  try {
    await update(mine);
    document.body.classList.remove("offline");
  } catch (error) {
    const locked = error.status === 401;
    const text = locked ? "That is not the server's token." : "The server does not answer. What is shown is out of date.";
    fill($("#notices"), locked && !localStorage.getItem("token") ? [] : [element("p", { className: "alarm" }, text)]);
    document.body.classList.add("offline");
    if (locked) [$("main").hidden, $("#login").hidden] = [true, false];
  }
  setTimeout(() => mine === turn && refresh(), POLL_MS);
}

$("#login").onsubmit = (event) => {
  event.preventDefault();
  localStorage.setItem("token", $("#token").value.replace(/[^!-~]/g, ""));
  refresh();
};
for (const button of document.querySelectorAll("[data-export]")) {
  const file = button.dataset.export;
  button.onclick = () => download(`${file}?stream=${encodeURIComponent(shown)}`, file).catch(tell);
}
window.onhashchange = $("#span").onchange = $("#filter").oninput = refresh;
refresh();
