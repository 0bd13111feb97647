// The chosen channel or emitter: {name, center_hz, bandwidth_hz}, with no name for an emitter.
// It is kept in the address, so that a link or a reload leads back to it.

const listeners = [];

export let chosen = fromAddress();

function fromAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  const [center_hz, bandwidth_hz] = ["center_hz", "bandwidth_hz"].map((key) => parseFloat(query.get(key)));
  const name = query.get("name") ?? undefined;
  return Math.abs(center_hz) < 1e12 && bandwidth_hz > 0 && bandwidth_hz < 1e12 ? { name, center_hz, bandwidth_hz } : null;
}

/** What a row stands for, be it a channel, an emitter or a transmission. */
export const choiceOf = ({ name, channel, center_hz, bandwidth_hz }) =>
  ({ name: name ?? channel ?? undefined, center_hz, bandwidth_hz });

export const edges = ({ center_hz: center, bandwidth_hz: width }) => [center - width / 2, center + width / 2];

/** A channel is its name and its band together. An emitter's band is measured, so it wanders. */
export function same(a, b) {
  if (!a || !b || a.name !== b.name) return false;
  const [offset, ratio] = [Math.abs(a.center_hz - b.center_hz), a.bandwidth_hz / b.bandwidth_hz];
  if (a.name !== undefined) return offset < 1 && Math.abs(a.bandwidth_hz - b.bandwidth_hz) < 1;
  return offset <= a.bandwidth_hz / 4 && ratio > 1 / 1.5 && ratio < 1.5;
}

/** `how` is "list" or "plot" for the user's choice. */
export function choose(choice, how) {
  chosen = choice;
  if (how) {
    const given = Object.entries(choice).filter(([, value]) => value !== undefined);
    history.replaceState(null, "", `#${new URLSearchParams(given)}`);
  }
  for (const listener of listeners) listener(how);
}

export const onChoice = (listener) => listeners.push(listener);

addEventListener("hashchange", () => fromAddress() && choose(fromAddress()));
