// Polls the daemon and fills the page in. Text from the daemon is only ever set as textContent.

import { drawCompass } from "./compass.js";
import * as format from "./format.js";
import { ROWS, ROW_MS, drawMatrix, drawSpectrum, drawWaterfall, edges } from "./plots.js";

const GONE_AFTER_MS = 3000;
const REQUEST_TIMEOUT_MS = 10000;
const STRETCH_ROWS = 6; // an answer that comes this late still joins on in the waterfall
const VERDICT_OF = { dead_antenna: "dead", clipping: "clipping" }; // problems that advice puts better
const MATRIX_NOTES = {
  single: "With one antenna the matrix is its power alone. Detection also uses the spectrum's shape.",
  array: "Magnitudes in the latest window, over the strongest antenna's power. " +
    "Noise fills the diagonal alone. A signal darkens the rest.",
};

const $ = (id) => document.getElementById(id);
const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

let latest = null; // the last answer
let answeredAt = 0; // by Date.now(), which unlike performance.now() goes on while a phone sleeps
let expectedSince = Date.now(); // the last answer, or the page's return to view
let layout = ""; // the tuning and channels that `rows` belong to
let rows = []; // the waterfall, oldest first

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Fill a list in place, so that it keeps its scroll position.
 * A cell is text, {bar}, or {text} with a kind, a colour or a link.
 */
function fillRows(id, lines) {
  const body = $(id);
  while (body.children.length > lines.length) body.lastElementChild.remove();
  while (body.children.length < lines.length) body.append($(`${id}-row`).content.cloneNode(true));
  lines.forEach((cells, row) => cells.forEach((cell, column) => {
    const element = body.children[row].children[column];
    if (cell.bar !== undefined) {
      element.querySelector("i").style.width = `${100 * Math.max(0, cell.bar || 0)}%`;
      return;
    }
    if (cell.href) element.firstChild.href = cell.href;
    setText(cell.href ? element.firstChild : element, cell.text ?? cell);
    if (cell.colour) element.style.color = cell.colour;
    if (cell.kind) element.className = cell.kind;
    if (element.className === "name") element.title = cell;
  }));
}

function receive(answer) {
  const { status, trouble } = answer.sensor;
  const spectrum = answer.sensor.spectrum_dbfs?.map((dbfs) => dbfs ?? NaN); // a scan has holes
  const names = status.channels.map((channel) => channel.name);
  const fresh = JSON.stringify([status.source.center_hz, status.source.sample_rate_hz, status.scan?.low_hz, names]);
  const before = fresh === layout ? latest.sensor.status : status;
  if (fresh !== layout) {
    const chosen = $("channel").value;
    $("channel").replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
    layout = fresh;
    rows = [];
  }
  const at = Date.now();
  rows = rows.filter((row) => row.at <= at && at - row.at < ROWS * ROW_MS);
  if (spectrum && !trouble) {
    const joined = at - answeredAt <= STRETCH_ROWS * ROW_MS;
    const occupied = status.scan ? [] : spansOf(status.channels.filter((now, index) =>
      now.state === "occupied" || (joined && wasBusy(before.channels[index], now))));
    const heard = Float32Array.from(spectrum.filter(Number.isFinite)).sort();
    const floor = heard[heard.length >> 2] ?? -60;
    rows.push({ at, since: joined ? answeredAt : at - ROW_MS, spectrum, floor, occupied });
  }
  latest = answer;
  answeredAt = expectedSince = at;
}

/** The channels' ranges in Hz, with those that touch joined. */
function spansOf(channels) {
  const spans = [];
  for (const [low, high] of channels.map(edges).sort(([a], [b]) => a - b)) {
    const last = spans.at(-1);
    if (last && low <= last[1] + 1) last[1] = Math.max(last[1], high);
    else spans.push([low, high]);
  }
  return spans;
}

/** The totals show a transmission that fell between two answers. */
function wasBusy(before, now) {
  return now.events > before.events || (before.state === "occupied" && now.occupied_s > before.occupied_s);
}

function showBanner(state, headline, detail) {
  document.body.dataset.state = state;
  setText($("headline"), headline);
  setText($("detail"), detail);
  document.title = `${latest?.sensor.status.sensor ?? "sensord"}: ${headline}`;
}

function render() {
  const gone = Date.now() - expectedSince > GONE_AFTER_MS;
  if (gone) {
    const since = latest ? ` since ${format.clock(answeredAt)}` : "";
    showBanner("gone", "Daemon not answering",
      `Nothing has come${since}. It has stopped, or the network is down. Still trying.`);
  }
  if (!latest) return;

  const { status, trouble, advice, verdicts, events } = latest.sensor;
  const problems = Object.entries(status.problems).filter(([kind]) => !verdicts.includes(VERDICT_OF[kind]));
  const faults = gone ? [] : [...advice, ...problems.map(([, text]) => sentence(text))];
  if (!gone && trouble) showBanner("stale", "No fresh data", sentence(trouble));
  else if (faults.length) showBanner("faulty", "Live", "but it needs attention");
  else if (!gone) showBanner("live", "Live", "hearing properly");

  const live = !gone && !trouble;
  const channels = live ? status.channels : status.channels.map((channel) =>
    ({ ...channel, state: "unknown", occupancy: null, snr_db: null, age_s: null }));
  document.body.classList.toggle("scanning", Boolean(status.scan));
  setText($("sensor"), status.sensor);
  setText($("tuning"), describe(status));
  fillRows("advice", faults.map((text) => [text]));
  fillRows("antennas", status.antennas.map((antenna, index) =>
    antennaCells(index, live ? antenna : {}, gone ? "unknown" : verdicts[index])));
  fillRows("channels", channels.map(channelCells));
  fillRows("events", events.map(eventCells).reverse());
  fillRows("health", healthCells(status, gone, live));
  $("directions").hidden = !status.array;
  if (status.array) fillRows("bearings", drawCompass($("compass"), status.array, live));
  $("saved").hidden = !status.clips;
  if (status.clips) showClips(latest.sensor.clips, status.clips);
  $("no-events").hidden = events.length > 0;
  setText($("matrix-note"), MATRIX_NOTES[status.antennas.length === 1 ? "single" : "array"]);
  drawMatrix($("matrix"), live ? latest.covariance : null, status.antennas.length);
  if (channels.length) drawBand(status, channels, live);
}

function describe({ source, scan, detector, false_alarm: falseAlarm, antennas }) {
  if (source.sample_rate_hz === null) return source.driver;
  return [
    source.hardware || source.driver,
    `${antennas.length} antenna${antennas.length === 1 ? "" : "s"}`,
    scan ? [scan.low_hz, scan.high_hz].map((hz) => format.hertz(hz, "Hz", 3)).join(" to ")
      : format.hertz(source.center_hz),
    format.hertz(source.sample_rate_hz, "S/s"),
    `${detector} at ${Number((100 * falseAlarm).toPrecision(3))}% false alarms`,
  ].join(" · ");
}

function antennaCells(index, { power_dbfs: power, clipped }, verdict) {
  const kind = ["good", "unknown"].includes(verdict) ? verdict : "fault";
  const bar = Number.isFinite(power) ? 1 + power / 80 : 0;
  return [`${index}`, { bar }, format.fixed(power, 1), format.percent(clipped, 2), { text: verdict, kind }];
}

function channelCells(channel) {
  const share = channel.occupied_s / channel.observed_s;
  const away = channel.state === "unknown" && Number.isFinite(channel.age_s);
  return [
    channel.name,
    format.hertz(channel.center_hz),
    { text: away ? `away ${channel.age_s.toFixed(0)} s` : channel.state, kind: `state ${channel.state}` },
    { bar: share },
    format.percent(share),
    channel.interval?.map((bound) => format.percent(bound, 0)).join(" to ") ?? format.NOTHING,
    format.percent(channel.occupancy, 0),
    format.decibels(channel.snr_db),
    format.count(channel.events),
  ];
}

function eventCells(event) {
  const length = (event.cut_short ? "≥ " : "") + format.duration(event.duration_s);
  return [format.clock(event.time_ns / 1e6), event.channel, length, format.decibels(event.snr_db)];
}

function showClips(ends, { saved, skipped, stored_bytes: bytes }) {
  fillRows("clips", [...ends].sort((a, b) => b.time_ns - a.time_ns).map((end) => [
    format.clock(end.time_ns / 1e6),
    end.channel ?? format.hertz(end.center_hz, "Hz", 3),
    format.duration(end.duration_s),
    ...["data", "meta"].map((text) =>
      ({ text, href: `clip?${new URLSearchParams({ file: `${end.clip}.sigmf-${text}` })}` })),
  ]));
  const missed = Object.entries(skipped).map(([why, count]) => `, ${format.count(count)} skipped (${why})`);
  setText($("clip-counts"),
    `${format.count(saved)} saved${missed.join("")}. The folder holds ${format.count(Math.round(bytes / 1e6))} MB.`);
}

function healthCells({ source, scan, samples, latency_s: latency, load }, gone, live) {
  const total = samples.classified + samples.dropped + samples.unusable;
  return [
    ["State", gone ? "unknown" : source.state],
    ["Decision latency", format.duration(live ? latency : null)],
    ["Processing load", format.percent(live ? load : null, 0)],
    ["Measured rate", format.hertz(live ? source.measured_rate_hz : null, "S/s", 3)],
    ["Gain", format.decibels(source.gain_db)],
    ["Time classified", format.percent(samples.classified / total)],
    ["Samples dropped", format.count(samples.dropped)],
    ["Radio failures", format.count(source.failures)],
    ...scan ? [
      ["Tuned to", format.hertz(live ? scan.tuned_hz : null, "Hz", 3)],
      ["Steps", format.count(scan.steps)],
      ["Revisit time", format.duration(scan.revisit_s || null)],
      ["Passes", format.count(scan.passes)],
    ] : [],
  ];
}

function drawBand({ source, scan }, channels, live) {
  const around = (hz) => [-0.5, 0.5].map((side) => hz + side * source.sample_rate_hz);
  const band = scan ? [scan.low_hz, scan.high_hz] : around(source.center_hz);
  const limits = channels.flatMap(edges), low = Math.min(...limits), high = Math.max(...limits);
  const margin = Math.max((high - low) / 8, source.sample_rate_hz / 64);
  $("zoom-option").hidden = high - low > (band[1] - band[0]) / 2;
  const zoomed = $("zoom").checked && !$("zoom-option").hidden;

  const top = live && rows.length ? rows.at(-1).at : Date.now(), byAge = [];
  const peak = new Float32Array(rows[0]?.spectrum.length ?? 0).fill(-Infinity);
  for (const row of rows) {
    const [first, end] = [row.at, row.since].map((at) => Math.round((top - at) / ROW_MS));
    for (let age = Math.max(0, first); age < Math.min(end, ROWS); age++) byAge[age] = row;
    for (let bin = 0; bin < peak.length; bin++) if (row.spectrum[bin] > peak[bin]) peak[bin] = row.spectrum[bin];
  }
  const floors = Float32Array.from(rows, (row) => row.floor).sort();
  const scene = {
    band,
    view: zoomed ? [Math.max(band[0], low - margin), Math.min(band[1], high + margin)] : band,
    channels,
    spectrum: live ? latest.sensor.spectrum_dbfs : null,
    tuned: scan && live ? around(scan.tuned_hz) : null,
    peak,
    floor: floors[floors.length >> 3] ?? -60,
    rows: byAge,
  };
  drawSpectrum($("spectrum"), scene);
  drawWaterfall($("waterfall"), scene);
}

async function poll() {
  const began = performance.now();
  let answer = null;
  if (!document.hidden) {
    const query = new URLSearchParams({ channel: $("channel").value });
    answer = await fetch(`live.json?${query}`, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) })
      .then((response) => response.json())
      .catch(() => null); // the watch below says so, if it lasts
  }
  setTimeout(poll, ROW_MS - (performance.now() - began));
  if (answer) {
    receive(answer);
    render();
  }
}

setInterval(() => {
  if (!document.hidden && Date.now() - expectedSince > GONE_AFTER_MS) render();
}, 500);
document.addEventListener("visibilitychange", () => {
  // What was drawn before the page was hidden is not shown again as if it were live.
  expectedSince = Date.now();
  showBanner("connecting", document.hidden ? "Paused" : "Connecting", "");
});
poll();
