"""Measure the signals found with no channel plan, against their targets. Exits 1 on a miss."""

from benchmarks.detection.running import HAVE_RECORDINGS, Parts, main
from benchmarks.signals import air, cost, labelled, matching, noise, ordinary, sensitivity, shapes

PARTS: Parts = {
    1: ("Bursts from 0 to 40 dB, 0.2 to 50% of the band wide", matching.CASES),
    2: ("One signal for each transmission", shapes.CASES),
    3: ("The SNR that a faint signal needs, to be found 90% of the time", sensitivity.CASES),
    4: ("False signals, and scrambled weights", noise.CASES),
    5: ("Real recordings", air.CASES * HAVE_RECORDINGS),
    6: ("Load and memory at 2.4 MS/s", cost.CASES),
    7: ("The scoreboard: scenes of ordinary air that are wholly right", ordinary.KINDS),
    8: (
        "The scoreboard: crowds, TorchSig's scenes and real recordings",
        [*ordinary.CROWDS, *labelled.GENERATED, *[labelled.field] * HAVE_RECORDINGS],
    ),
}

if __name__ == "__main__":
    if not labelled.TORCHSIG:
        print("TorchSig's scenes are skipped: set SENSORD_TORCHSIG to their folder.")
    main(__package__, __doc__, PARTS)
