// The columns that every list of transmissions shares, and the lists of the latest ones.

import { choiceOf } from "./choice.js";
import { $, setText } from "./dom.js";
import * as format from "./format.js";
import { Table } from "./table.js";

const timeCell = (seconds) => ({ text: format.clock(seconds), under: format.date(seconds) });

export const BEGAN = { title: "Began", cell: (heard) => timeCell(heard.start_s) };
const ENDED = { title: "Ended", cell: (heard) => timeCell(heard.start_s + heard.duration_s) };
export const LENGTH = { title: "Duration", kind: "number", cell: format.length };
export const LEVEL = {
  title: "Level",
  kind: "number",
  cell: (heard) => ({ text: format.level(heard), under: Number.isFinite(heard.snr_db) && `SNR ${format.decibels(heard.snr_db)}` }),
};
export const CLIP = {
  title: "Clip",
  kind: "clip",
  cell({ clip, no_file: missing }) {
    if (!clip || missing) return { text: clip ? "no file" : format.NOTHING, kind: "quiet" };
    const link = (part) => [part, `clip?${new URLSearchParams({ file: `${clip}.sigmf-${part}` })}`];
    return { links: ["data", "meta"].map(link) };
  },
};

/** The frequency is always given, as it alone tells two channels of one name apart. */
export function nameCell({ channel, center_hz: hz, bandwidth_hz: width }) {
  const [text, under] = channel ? [channel, format.frequency(hz)] : [format.frequency(hz), `${format.width(width)} wide`];
  return { text, kind: "name", under };
}

const NAME = { title: "Channel or signal", cell: nameCell };
const recent = new Table($("events"), [ENDED, NAME, LENGTH, LEVEL], { choice: choiceOf });
const clips = new Table($("clips"), [ENDED, NAME, LENGTH, CLIP], { choice: choiceOf });

export function showRecent(tables, { clips: counts }) {
  if (!recent.held) recent.fill(tables.recent);
  $("no-events").hidden = recent.items.length > 0;
  $("saved").hidden = !counts;
  if (!counts) return;
  if (!clips.held) clips.fill(tables.clips);
  const missed = Object.entries(counts.skipped).map(([why, count]) => `, ${format.count(count)} skipped (${why})`);
  const megabytes = format.count(Math.round(counts.stored_bytes / 1e6));
  setText($("clip-counts"), `${format.count(counts.saved)} saved${missed.join("")}. The folder holds ${megabytes} MB.`);
}
