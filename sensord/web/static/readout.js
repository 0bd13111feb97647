// What lies under the pointer on the spectrum or the waterfall.

import { choiceOf } from "./choice.js";
import { $, element, update } from "./dom.js";
import * as format from "./format.js";
import { ROW_S, SPAN_S } from "./recent.js";
import { LEFT, view } from "./view.js";
import { boxOf } from "./waterfall.js";

const REACH_PX = 4;

/** Of the channels within reach of a pixel, one that holds it if they are wide, else the busiest. */
function channelAt(channels, hz, reachHz) {
  const near = channels.filter((channel) => Math.abs(channel.center_hz - hz) <= Math.max(channel.bandwidth_hz / 2, reachHz));
  return near.sort((a, b) => (a.bandwidth_hz < reachHz ? b.share - a.share : a.bandwidth_hz - b.bandwidth_hz))[0];
}

/** The frequency, the level and age, the channel and the transmission at {x, y} in the plots. */
export function probe(scene, { x, y }) {
  const waterfall = $("waterfall"), width = waterfall.clientWidth - LEFT;
  const place = (x - LEFT) / width, down = y - waterfall.offsetTop;
  if (place < 0 || place >= 1) return null;
  const hz = view.at(place), ageS = down < 0 ? null : (down / waterfall.clientHeight) * SPAN_S;
  const levels = ageS === null ? scene.newest : scene.rows[Math.floor(ageS / ROW_S)];
  const under = ageS === null ? [] : scene.heard.filter((heard) => {
    const [left, top, right, bottom] = boxOf(heard, scene.nowS, waterfall);
    return left - REACH_PX < x && x < right + REACH_PX && top - REACH_PX < down && down < bottom + REACH_PX;
  });
  const heard = under.sort((a, b) => Boolean(a.channel) - Boolean(b.channel) || a.bandwidth_hz - b.bandwidth_hz)[0];
  const channel = channelAt(scene.channels, hz, (REACH_PX / width) * view.span);
  const choice = heard ?? channel;
  const dbfs = levels?.[Math.floor(place * levels.length)];
  return { hz, dbfs, ageS, channel, heard, choice: choice && choiceOf(choice) };
}

function lines({ hz, dbfs, ageS, channel, heard }) {
  const known = (...parts) => parts.filter((part) => part && part !== format.NOTHING).join(" · ");
  return [
    known(format.frequency(hz), format.level({ level_dbfs: dbfs }), ageS !== null && `${format.fixed(ageS, 1)} s ago`),
    channel && known(channel.name, `${channel.away ? "away" : channel.state} now`, format.percent(channel.share)),
    heard && (heard.channel ? "Event" : `Signal at ${format.frequency(heard.center_hz)}, ${format.width(heard.bandwidth_hz)} wide`),
    heard && known("duration_s" in heard ? format.length(heard) : "on the air", format.level(heard), format.bearing(heard)),
  ].filter(Boolean);
}

export function showReadout(scene, pointer) {
  const found = pointer && probe(scene, pointer), box = $("readout");
  box.hidden = $("cursor").hidden = !found;
  if (!found) return;
  update(box, lines(found), (texts) => texts.map((text) => element("div", {}, text)));
  // Above the pointer, where a finger does not hide it.
  const beside = pointer.x + 12 + box.offsetWidth < $("plots").clientWidth ? pointer.x + 12 : pointer.x - 12 - box.offsetWidth;
  box.style.translate = `${Math.max(0, beside)}px ${Math.max(0, pointer.y - 16 - box.offsetHeight)}px`;
  $("cursor").style.translate = `${pointer.x}px`;
}
