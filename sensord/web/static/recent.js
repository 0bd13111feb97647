// The last 30 s of the band: its spectra, and the transmissions in them.
// Times are seconds by the daemon's monotonic clock.

export const ROW_S = 0.25;
export const ROWS = 120;
export const SPAN_S = ROWS * ROW_S;

const STRETCH_ROWS = 6; // a spectrum that comes this late still joins on
const UNHEARD = -32768;

/** {low, high, dbfs}, with NaN where a scan has not heard. */
function unpack({ low_hz: low, high_hz: high, levels }) {
  const text = atob(levels), dbfs = new Float32Array(text.length / 2);
  for (let n = 0; n < dbfs.length; n++) {
    const hundredths = ((text.charCodeAt(2 * n + 1) << 24) >> 16) | text.charCodeAt(2 * n);
    dbfs[n] = hundredths === UNHEARD ? NaN : hundredths / 100;
  }
  return { low, high, dbfs };
}

/** Set each of `pixels` that the trace covers to the highest level in it. */
function resample({ low, high, dbfs }, [from, to], pixels) {
  const perHz = dbfs.length / (high - low), offset = (from - low) * perHz;
  const each = ((to - from) / pixels.length) * perHz;
  for (let pixel = 0; pixel < pixels.length; pixel++) {
    const first = Math.floor(offset + pixel * each + Math.min(each, 1) / 2);
    if (first < 0 || first >= dbfs.length) continue;
    const stop = Math.min(dbfs.length, Math.floor(offset + (pixel + 1) * each + 0.5));
    let peak = dbfs[first];
    for (let bin = first + 1; bin < stop; bin++) if (dbfs[bin] > peak || peak !== peak) peak = dbfs[bin];
    pixels[pixel] = peak;
  }
}

class Row {
  #key = "";
  #pixels;

  /** `traces` are the whole band, and then any part of it in more detail. */
  constructor(since, at, traces) {
    Object.assign(this, { since, at, traces });
    const heard = traces[0].dbfs.filter((dbfs, bin) => bin % 4 === 0 && !Number.isNaN(dbfs)).sort();
    this.floor = heard[heard.length >> 2] ?? -60;
  }

  /** Its levels across a range, in so many pixels. */
  across(range, count) {
    if (this.#key !== `${range} ${count}`) {
      this.#key = `${range} ${count}`;
      this.#pixels = new Float32Array(count).fill(NaN);
      for (const trace of this.traces) resample(trace, range, this.#pixels);
    }
    return this.#pixels;
  }
}

export const recent = {
  /** The oldest first. */
  rows: [],
  /** Each has `began` and, once it has ended, `ended`. */
  heard: new Map(),
  /** The last entry of the daemon's journal that `heard` holds. */
  serial: 0,

  add({ now_s: now, sensor, detail, journal }) {
    this.rows = this.rows.filter((row) => row.at <= now && now - row.at < SPAN_S);
    const at = sensor.updated_s, last = this.rows.at(-1)?.at ?? -Infinity;
    if (sensor.spectrum && !sensor.trouble && at > last) {
      const since = at - last <= STRETCH_ROWS * ROW_S ? last : at - ROW_S;
      this.rows.push(new Row(since, at, [sensor.spectrum, detail].filter(Boolean).map(unpack)));
    }
    if (!journal.joined) this.heard.clear();
    this.serial = journal.serial;
    for (const [id, began, heard] of journal.entries) {
      this.heard.set(id, { ...heard, began, ended: began + (heard.duration_s ?? Infinity) });
    }
    for (const [id, { ended }] of this.heard) if (ended < now - SPAN_S) this.heard.delete(id);
  },
};
