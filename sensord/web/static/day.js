// The chosen one's occupancy over the last day, as a bar for each interval.

import { begin, colours, fill, hatching, ticks, write } from "./canvas.js";
import { $, setText } from "./dom.js";
import * as format from "./format.js";

const LEFT = 42, TOP = 6, BELOW = 18;
const THIN = 0.5; // an interval that was heard for under this share of the usual time is pale
const LABEL_STEPS_MIN = [5, 10, 15, 30, 60, 120, 180, 360, 720];

const canvas = $("day");
let day = null, pointed = null;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const startOf = (interval) => day.low_s + interval * day.step_s;
const shareOf = (interval) => day.occupied_s[interval] / day.observed_s[interval];

function draw() {
  const { pen, width, height } = begin(canvas), bottom = height - BELOW;
  const { observed_s: observed } = day, each = (width - LEFT) / observed.length;
  const most = Math.min(100, Math.max(0.2, ...observed.map((_, n) => 110 * shareOf(n) || 0)));
  const y = (percent) => bottom - (percent / most) * (bottom - TOP);
  for (const percent of ticks(0, most, 4).values) {
    fill(pen, colours.rule, LEFT, Math.round(y(percent)), width, 1);
    write(pen, `${Number(percent.toFixed(2))}%`, LEFT - 6, y(percent), "right");
  }
  const heard = observed.filter(Boolean).sort((a, b) => a - b), usual = heard[heard.length >> 1];
  const labelMin = LABEL_STEPS_MIN.find((minutes) => (60 * minutes / day.step_s) * each > 55);
  const hatch = hatching(pen), gap = each > 4 ? 1 : 0;
  observed.forEach((seconds, interval) => {
    const [x, next] = [interval, interval + 1].map((n) => Math.round(LEFT + n * each));
    if (!seconds) fill(pen, hatch, x, TOP, next - x, bottom - TOP);
    if (interval === pointed) fill(pen, colours.chosen, x, TOP, next - x, bottom - TOP);
    const tall = day.occupied_s[interval] ? Math.max(1, bottom - y(100 * shareOf(interval))) : 0;
    fill(pen, seconds < THIN * usual ? colours.faint : colours.blue, x, bottom - tall, next - x - gap, tall);

    const start = startOf(interval), local = new Date(1000 * start);
    const minutes = 60 * local.getHours() + local.getMinutes();
    if ((minutes % labelMin) * 60 >= day.step_s || x > width - 18) return;
    fill(pen, colours.faint, x, bottom, 1, 4);
    write(pen, minutes ? format.minute(start) : format.day(start), x, height - 6, "center");
  });
}

function describe() {
  const stretch = (n) => `${format.day(startOf(n))}, ${format.minute(startOf(n))} to ${format.minute(startOf(n + 1))}`;
  const figures = (occupied, observed) =>
    (observed ? `${format.finePercent(occupied / observed)} of ${format.duration(observed)} observed` : "not observed");
  if (pointed !== null) return `${stretch(pointed)}: ${figures(day.occupied_s[pointed], day.observed_s[pointed])}`;
  return `Occupancy over the last day: ${figures(sum(day.occupied_s), sum(day.observed_s))}`;
}

function render() {
  if (!day || !canvas.clientWidth) return;
  setText($("day-figures"), describe());
  draw();
}

function point(interval) {
  pointed = interval === null || !day ? null : Math.max(0, Math.min(day.observed_s.length - 1, interval));
  render();
}

export function showDay(answer) {
  day = answer;
  $("last-day").hidden = !day;
  point(pointed);
}

for (const type of ["pointermove", "pointerdown"]) {
  canvas.addEventListener(type, ({ offsetX }) =>
    point(Math.floor(((offsetX - LEFT) / (canvas.clientWidth - LEFT)) * day.observed_s.length)));
}
canvas.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && point(null));
canvas.addEventListener("blur", () => point(null));
canvas.addEventListener("keydown", ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) point((pointed ?? day.observed_s.length) + step);
});
new ResizeObserver(render).observe(canvas);
