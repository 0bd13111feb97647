"""The peer for the whole job: a GNU Radio flowgraph that only forms the covariances.

The system's Python runs this file, as that is where GNU Radio is installed. It takes a JSON object
of arguments for `measure` on standard input, and prints samples per CPU second.
"""

import json
import sys
import time

import numpy as np
from gnuradio import blocks, gr
from gnuradio.filter import pfb

WINDOW = 1024
BUFFER = 1 << 17
"""The least size of each block's output, in samples. With the default it runs half as fast."""


def measure(antennas: int, channels: int, taps: list[float], samples: int) -> float:
    graph, streams, sinks = gr.top_block(), [], []
    rng = np.random.default_rng(0)

    def sized(block):
        block.set_min_output_buffer(BUFFER)
        return block

    for _ in range(antennas):
        # So short a loop stays in the cache, which makes the source nearly free.
        noise = rng.normal(0, 0.5**0.5, 2 * 16384).view(complex)
        head = sized(blocks.head(gr.sizeof_gr_complex, samples))
        graph.connect(sized(blocks.vector_source_c(noise.tolist(), True)), head)
        if channels == 1:
            streams.append([head])
            continue
        bank = pfb.channelizer_ccf(channels, taps)
        sized(bank.s2ss), sized(bank.pfb)
        graph.connect(head, bank)
        streams.append([(bank, channel) for channel in range(channels)])
    for channel in range(channels):
        for row in range(antennas):
            for col in range(row + 1):
                product = sized(blocks.multiply_conjugate_cc())
                sinks.append(blocks.vector_sink_c())
                graph.connect(streams[row][channel], (product, 0))
                graph.connect(streams[col][channel], (product, 1))
                graph.connect(product, blocks.integrate_cc(WINDOW), sinks[-1])

    started = time.process_time()
    graph.run()
    cpu_s = time.process_time() - started
    sums = np.array(sinks[0].data())
    power = sums.real.mean() / WINDOW * channels
    if len(sums) < samples // (channels * WINDOW) - 1 or not 0.8 < power < 1.2:
        sys.exit(f"the flowgraph gave {len(sums)} windows with a power of {power}, not 1")
    return samples / cpu_s


if __name__ == "__main__":
    print(measure(**json.load(sys.stdin)))
