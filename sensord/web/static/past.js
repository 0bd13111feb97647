// The chosen channel or emitter: how it is now, its last day, and its past transmissions.

import { choiceOf, choose, chosen, edges, onChoice, same } from "./choice.js";
import { showDay } from "./day.js";
import { $, element, setText, update } from "./dom.js";
import * as format from "./format.js";
import { ask, repeat } from "./poll.js";
import { Table } from "./table.js";
import { BEGAN, CLIP, LENGTH, LEVEL } from "./transmissions.js";
import { view } from "./view.js";

const REFRESH_MS = 5000;
const REST = 50; // a slow answer is followed by so many times as long a rest
const MAX_REST_MS = 60000;

const table = new Table($("transmissions"), [
  BEGAN,
  LENGTH,
  LEVEL,
  { title: "Bearing", kind: "number bearing", cell: format.bearing },
  CLIP,
]);

let dueAt = 0;
let beforeS = null; // set while older transmissions are shown
let moreBeforeS = null;
let asked = 0; // only the latest question's answer is shown

async function load() {
  const number = ++asked, began = Date.now();
  dueAt = began + REFRESH_MS;
  const answer = await ask("past.json", { ...chosen, before_s: beforeS });
  if (number !== asked) return;
  dueAt = Date.now() + Math.max(REFRESH_MS, Math.min(MAX_REST_MS, REST * (Date.now() - began)));
  if (answer) show(answer);
  else setText($("past-notice"), "The daemon did not answer.");
}

function show({ notice, day, namesakes = [], transmissions, more_before_s: more = null }) {
  setText($("past-notice"), notice ? `${notice} Only the latest transmissions are remembered.` : "");
  if (beforeS === null) {
    showDay(day);
    update($("namesakes"), namesakes, listNamesakes);
  }
  table.fill(transmissions);
  const columns = $("transmissions").classList;
  columns.toggle("no-bearings", !transmissions.some((heard) => "bearing_deg" in heard || heard.bearing_reason));
  columns.toggle("no-clips", !transmissions.some((heard) => heard.clip));
  moreBeforeS = more;
  setText($("no-past"), transmissions.length ? "" : more ? "None in this day." : "No transmission is known.");
  $("past-turning").hidden = more === null && beforeS === null;
  $("older").ariaDisabled = more === null;
  $("newest").ariaDisabled = beforeS === null;
}

function listNamesakes(namesakes) {
  if (!namesakes.length) return [];
  return ["Another plan had this name elsewhere, which is counted apart: ", ...namesakes.map(
    ([name, center_hz, bandwidth_hz]) => element("button", {
      className: "link",
      onclick: () => choose({ name, center_hz, bandwidth_hz }, "list"),
    }, `${format.frequency(center_hz)}, ${format.width(bandwidth_hz)} wide`))];
}

function turnTo(seconds) {
  beforeS = seconds;
  $("transmissions").parentElement.scrollTop = 0;
  load();
}

function describeNow(channel, scanning) {
  if (!channel) return chosen.name === undefined ? "" : "It is not in the present plan";
  const share = channel.occupancy === null ? "unknown" : `${format.percent(channel.occupancy, 0)} occupied`;
  const snr = channel.snr_db === null ? "" : `, SNR ${format.decibels(channel.snr_db)}`;
  return `${scanning ? "Last visit" : "Last second"}: ${share}${snr}`;
}

export function showChosen({ status, channels }) {
  if (!chosen) return;
  const channel = chosen.name !== undefined && channels.find((each) => same(chosen, each));
  const band = [format.frequency(chosen.center_hz), `${format.width(chosen.bandwidth_hz)} wide`];
  setText($("chosen-name"), chosen.name ?? `Emitter at ${band.shift()}`);
  setText($("chosen-band"), band.join(" · "));
  setText($("chosen-now"), describeNow(channel, status.scan));
}

/** Until the user chooses, the panel shows the channel that was the busiest as the page opened. */
export function chooseBusiest(channels) {
  if (chosen || !channels.length) return;
  choose(choiceOf(channels.reduce((a, b) => (b.share > a.share ? b : a))));
}

onChoice((how) => {
  show({ transmissions: [] });
  setText($("no-past"), "Reading the history…");
  showDay(null);
  turnTo(null);
  if (how === "list") $("past").firstElementChild.scrollIntoView({ block: "nearest" });
});
$("older").addEventListener("click", () => moreBeforeS !== null && turnTo(moreBeforeS));
$("newest").addEventListener("click", () => turnTo(null));
$("locate").addEventListener("click", () => {
  const [low, high] = edges(chosen), margin = 4 * (high - low);
  view.set([low - margin, high + margin]);
  $("band").scrollIntoView({ block: "nearest" });
});
repeat(1000, () => chosen && beforeS === null && Date.now() > dueAt && !table.held && load());
