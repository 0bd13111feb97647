// The compass: where each transmission of the last minute came from.

import { choiceOf } from "./choice.js";
import { $ } from "./dom.js";
import * as format from "./format.js";
import { Table } from "./table.js";
import { nameCell } from "./transmissions.js";

const SVG = "http://www.w3.org/2000/svg";
const RADIUS = 80;
const DRAWN = 12;
const FADE_S = 60;
const COLOURS = 6;

const table = new Table($("bearings"), [
  { title: "", cell: ({ colour }) => ({ text: "━", kind: `key ${colour}` }) },
  { title: "Transmission", cell: nameCell },
  { title: "Bearing", kind: "number", cell: format.bearing },
  { title: "Heard", kind: "number", cell: (heard) => (heard.on_air ? "now" : format.ago(heard.age_s)) },
], { choice: choiceOf });

const point = (deg, radius) =>
  [radius * Math.sin((deg * Math.PI) / 180), -radius * Math.cos((deg * Math.PI) / 180)];

function shape(tag, attributes, text = "") {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

const ray = (deg, from, to, attributes) =>
  shape("path", { d: `M${point(deg, from)}L${point(deg, to)}`, ...attributes });

function dial(headingDeg) {
  const parts = [shape("circle", { r: RADIUS, class: "face" })];
  for (let deg = 0; deg < 360; deg += 10) {
    parts.push(ray(deg, RADIUS - (deg % 30 ? 3 : 6), RADIUS, { class: "tick" }));
    if (deg % 30) continue;
    const [x, y] = point(deg, RADIUS + 12), name = "NESW"[deg / 90];
    parts.push(shape("text", { x, y, class: name ? "cardinal" : "" }, name ?? deg));
  }
  const corners = [[-4, -10], [0, 0], [4, -10]].map(([deg, inwards]) => point(headingDeg + deg, RADIUS + inwards));
  return [...parts, shape("polygon", { points: corners.join(" "), class: "heading-mark" })];
}

/** A sure bearing is a line in a wedge of two standard errors. Candidates are dashed. */
function needle(heard) {
  const group = shape("g", { class: heard.colour, opacity: 1 - (0.75 * heard.age_s) / FADE_S });
  if (heard.bearing_deg !== null) {
    const [left, right] = [-2, 2].map((n) => point(heard.bearing_deg + n * heard.bearing_error_deg, RADIUS));
    group.append(
      shape("path", { d: `M0,0L${left}A${RADIUS},${RADIUS} 0 0 1 ${right}Z`, class: "wedge" }),
      ray(heard.bearing_deg, 0, RADIUS, { class: "needle" }),
    );
  }
  group.append(...heard.bearing_candidates_deg.map((deg) => ray(deg, 0, RADIUS, { class: "candidate" })));
  return group;
}

/** Whether a signal says no more than the event of the channel that it is in. */
const repeats = (signal, event) =>
  signal.channel === null && event.channel !== null &&
  Math.abs(signal.center_hz - event.center_hz) < event.bandwidth_hz / 2 &&
  (signal.bearing_deg === null || (event.bearing_deg !== null && Math.abs(signal.bearing_deg - event.bearing_deg) < 5));

/** The table is the key to the needles' colours. */
export function showBearings({ status: { array }, live }) {
  $("directions").hidden = !array;
  if (!array) return;
  const own = array.bearings.filter((heard) => !array.bearings.some((event) => repeats(heard, event)));
  const shown = (live ? own.sort((a, b) => a.age_s - b.age_s).slice(0, DRAWN) : [])
    .sort((a, b) => a.center_hz - b.center_hz)
    .map((heard, row) => ({ ...heard, colour: `hue${row % COLOURS}` }));
  $("compass").replaceChildren(...dial(array.heading_deg), ...shown.map(needle));
  table.fill(shown);
}
