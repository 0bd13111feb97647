// The compass: where each transmission of the last minute came from.

import * as format from "./format.js";

const SVG = "http://www.w3.org/2000/svg";
const RADIUS = 80;
const DRAWN = 12;
const FADE_S = 60;
const COLOURS = ["#2161a0", "#b85a00", "#17663a", "#8a3fa8", "#b3261e", "#00798a"];
const REASONS = {
  poor_fit: "poor fit",
  weak: "too weak",
  too_few_antennas: "too few antennas",
  uncalibrated: "not calibrated",
  ambiguous: "ambiguous",
};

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
function needle(heard, colour) {
  const group = shape("g", { color: colour, opacity: 1 - (0.75 * heard.age_s) / FADE_S });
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

function bearingText({ bearing_deg: deg, bearing_error_deg: error, ...doubt }) {
  if (Number.isFinite(deg)) return `${format.fixed(deg, 1)}° ± ${format.fixed(Math.max(error, 0.1), 1)}°`;
  const candidates = doubt.bearing_candidates_deg ?? [];
  if (candidates.length > 3) return `${candidates.length} candidates`;
  return candidates.map((each) => `${each.toFixed(0)}°`).join(" or ") || (REASONS[doubt.bearing_reason] ?? format.NOTHING);
}

/** Whether a signal says no more than the event of the channel that it is in. */
const repeats = (signal, event) =>
  signal.channel === null && event.channel !== null &&
  Math.abs(signal.center_hz - event.center_hz) < event.bandwidth_hz / 2 &&
  (signal.bearing_deg === null || (event.bearing_deg !== null && Math.abs(signal.bearing_deg - event.bearing_deg) < 5));

/** Draw the newest bearings, and return the cells of a table that is the key to their colours. */
export function drawCompass(svg, array, live) {
  const own = array.bearings.filter((heard) => !array.bearings.some((event) => repeats(heard, event)));
  const newest = live ? own.sort((a, b) => a.age_s - b.age_s).slice(0, DRAWN) : [];
  const shown = newest.sort((a, b) => a.center_hz - b.center_hz);
  const colour = (row) => COLOURS[row % COLOURS.length];
  svg.replaceChildren(...dial(array.heading_deg), ...shown.map((heard, row) => needle(heard, colour(row))));
  return shown.map((heard, row) => [
    { text: "━", colour: colour(row) },
    heard.channel ?? format.hertz(heard.center_hz, "Hz", 3),
    bearingText(heard),
    heard.on_air ? "now" : `${format.duration(Math.max(1, Math.round(heard.age_s)))} ago`,
  ]);
}
