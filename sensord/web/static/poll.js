// Asking the daemon. A hidden page asks nothing.

const TIMEOUT_MS = 10000;

/** The answer, or null if none came. The banner says so if that lasts. */
export function ask(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  return fetch(`${path}?${new URLSearchParams(given)}`, { signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then((response) => response.json())
    .catch(() => null);
}

/** Run `step` every `periodMs`, and never twice at once. */
export async function repeat(periodMs, step) {
  const began = performance.now();
  try {
    if (!document.hidden) await step();
  } finally {
    setTimeout(repeat, periodMs - (performance.now() - began), periodMs, step);
  }
}
