"""The band as a plane of time and frequency, in which signals are looked for.

``rows`` keeps the latest rows of the spectrogram, as the noise model has measured them, and
``pyramid`` sums them over longer and longer times. ``screen`` finds the cells that stand out, and
``extent`` how far their excess reaches. ``zoom`` goes back to the samples for what rows and bins
are too coarse to show.
"""
