// The range of frequencies that the spectrum and the waterfall show.

/** The room for their vertical axes' labels, in pixels. */
export const LEFT = 42;

const listeners = [];

export const view = {
  band: [0, 1],
  range: [0, 1],
  leastHz: 1,

  get span() {
    return this.range[1] - this.range[0];
  },

  get whole() {
    return this.span > 0.9999 * (this.band[1] - this.band[0]);
  },

  /** The range is widened and moved as far as it must be to lie in the band. */
  set([low, high]) {
    const span = Math.min(Math.max(high - low, this.leastHz), this.band[1] - this.band[0]);
    const from = Math.max(this.band[0], Math.min((low + high - span) / 2, this.band[1] - span));
    this.range = [from, from + span];
    for (const listener of listeners) listener();
  },

  /** What lies at `place`, from 0 at the left edge to 1 at the right, stays there. */
  zoom(factor, place = 0.5) {
    const span = Math.max(this.span / factor, this.leastHz), low = this.at(place) - place * span;
    this.set([low, low + span]);
  },

  pan(spans) {
    this.set(this.range.map((hz) => hz + spans * this.span));
  },

  at(place) {
    return this.range[0] + place * this.span;
  },

  /** From a frequency to its pixel on a canvas of this width. */
  axis(width) {
    const low = this.range[0], scale = (width - LEFT) / this.span;
    return (hz) => LEFT + (hz - low) * scale;
  },

  onChange: (listener) => listeners.push(listener),
};
