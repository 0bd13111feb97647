// Zooming and panning the view by wheel, drag, pinch and keys.

import { LEFT, view } from "./view.js";

const DRAG_PX = 5;
const WHEEL_PX_PER_DOUBLING = 250;
const KEYS = {
  "+": () => view.zoom(2),
  "=": () => view.zoom(2),
  "-": () => view.zoom(1 / 2),
  "0": () => view.set(view.band),
  ArrowLeft: (fine) => view.pan(fine ? -0.01 : -0.1),
  ArrowRight: (fine) => view.pan(fine ? 0.01 : 0.1),
};

/** `point` is told where the user points, as {x, y} within `area` or null, and `pick` of a click. */
export function steer(area, point, pick) {
  const down = new Map(); // each pointer's x
  let travelled = 0;

  const plotWidth = () => area.clientWidth - LEFT;
  const place = (x) => (x - LEFT) / plotWidth();
  const middle = () => ({ x: LEFT + plotWidth() / 2, y: 60 });
  function within({ clientX, clientY }) {
    const { left, top } = area.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  area.addEventListener("wheel", (event) => {
    const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
    if (view.whole && dy > 0 && !event.ctrlKey) return; // nothing to zoom out of, so the page scrolls
    event.preventDefault();
    if (Math.abs(dx) > Math.abs(dy)) view.pan(dx / plotWidth());
    else view.zoom(2 ** (-dy / WHEEL_PX_PER_DOUBLING), place(within(event).x));
  }, { passive: false });

  area.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    travelled = down.size ? Infinity : 0;
    down.set(event.pointerId, within(event).x);
    area.setPointerCapture(event.pointerId);
    point(within(event));
  });

  area.addEventListener("pointermove", (event) => {
    const { x } = within(event), before = down.get(event.pointerId);
    point(within(event));
    if (before === undefined) return;
    down.set(event.pointerId, x);
    travelled += Math.abs(x - before);
    const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
    if (other === undefined) view.pan((before - x) / plotWidth());
    else view.zoom(Math.max(DRAG_PX, Math.abs(x - other)) / Math.max(DRAG_PX, Math.abs(before - other)), place(other));
  });

  area.addEventListener("pointerup", (event) => {
    if (down.delete(event.pointerId) && travelled < DRAG_PX) pick(within(event));
  });
  area.addEventListener("pointercancel", (event) => {
    down.delete(event.pointerId);
    point(null);
  });
  area.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && point(null));
  area.addEventListener("blur", () => point(null));

  area.addEventListener("keydown", (event) => {
    const action = event.key === "Enter" ? () => pick(middle()) : KEYS[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event.shiftKey);
    point(middle());
  });
}
