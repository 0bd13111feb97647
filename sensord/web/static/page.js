// Polls the daemon, and hands what it says to the panels.

import { showAntennas, watchedChannel } from "./antennas.js";
import { showBand } from "./band.js";
import { showBanner, showGone, showHeader } from "./banner.js";
import { showChannels } from "./channels.js";
import { onChoice } from "./choice.js";
import { showBearings } from "./compass.js";
import { showEmitters } from "./emitters.js";
import { chooseBusiest, showChosen } from "./past.js";
import { ask, repeat } from "./poll.js";
import { ROW_S, recent } from "./recent.js";
import { showSource } from "./source.js";
import { showRecent } from "./transmissions.js";
import { view } from "./view.js";

const GONE_AFTER_MS = 3000;
const TABLES_MS = 1000, EMITTERS_MS = 4000;
const STATES = { o: "occupied", i: "idle" };

let latest = null; // the last answer to live.json
let answeredAt = 0; // by Date.now(), which unlike performance.now() goes on while a phone sleeps
let expectedSince = Date.now(); // the last answer, or the page's return to view
let plan = null, channels = [];
let emittersDueAt = 0;

const isGone = () => Date.now() - expectedSince > GONE_AFTER_MS;

/** Unless the sensor is live, and has the plan that the page has, no channel's state is known. */
function setStates(letters) {
  channels.forEach((channel, row) => {
    const letter = letters[row];
    channel.state = STATES[letter] ?? "unknown";
    channel.in_use = letter === "b";
    channel.away = letter === "a" || letter === "b";
    if (!letter) channel.occupancy = channel.snr_db = null;
  });
}

function render() {
  const gone = isGone();
  if (gone) showGone(answeredAt);
  if (!latest) return;
  const { status, trouble, states } = latest.sensor, live = !gone && !trouble;
  setStates(live && latest.sensor.plan === plan ? states : "");
  const nowS = latest.now_s + (Date.now() - answeredAt) / 1000;
  const sensor = { ...latest.sensor, covariance: latest.covariance, channels, gone, live, nowS };
  const streams = status.source.sample_rate_hz !== null;
  for (const [name, on] of Object.entries({ streams, scans: status.scan, locates: status.array, seeks: status.signals })) {
    document.body.classList.toggle(name, Boolean(on));
  }
  if (!gone) showHeader(sensor);
  showSource(sensor);
  if (streams) for (const show of [showBand, showAntennas, showChannels, showChosen, showBearings]) show(sensor);
}

async function pollLive() {
  const [low_hz, high_hz] = view.whole ? [] : view.range;
  const answer = await ask("live.json", { channel: watchedChannel(channels), after: recent.serial, low_hz, high_hz });
  if (!answer) return;
  latest = answer;
  answeredAt = expectedSince = Date.now();
  recent.add(answer);
  render();
}

async function pollTables() {
  const tables = await ask("tables.json", { plan });
  if (!tables) return;
  plan = tables.plan;
  channels = tables.channels?.map(([name, center_hz, bandwidth_hz]) => ({ name, center_hz, bandwidth_hz })) ?? channels;
  for (const [key, values] of Object.entries(tables.columns)) values.forEach((value, row) => (channels[row][key] = value));
  chooseBusiest(channels);
  showRecent(tables, latest?.sensor.status ?? {});
}

async function pollEmitters() {
  if (!latest?.sensor.status.signals || Date.now() < emittersDueAt) return;
  emittersDueAt = Date.now() + EMITTERS_MS;
  const answer = await ask("emitters.json");
  if (answer) showEmitters(answer, latest.sensor.status);
}

onChoice(() => queueMicrotask(render));
document.addEventListener("visibilitychange", () => {
  // What was drawn before the page was hidden is not shown again as if it were live.
  expectedSince = Date.now();
  showBanner("connecting", document.hidden ? "Paused" : "Connecting");
});
repeat(1000 * ROW_S, pollLive);
repeat(TABLES_MS, pollTables);
repeat(1000 * ROW_S, pollEmitters);
repeat(500, () => isGone() && render());
