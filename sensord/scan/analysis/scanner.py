"""The analyser of a scan."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from sensord.dsp.channelizer import plan_for_every_bank
from sensord.dsp.conditioning import Conditioner
from sensord.frames import Channel, Findings, IQBlock, Samples, SteadyLine, Transmission, Tuning
from sensord.jit.compiling import CacheWarmer
from sensord.noise import NoiseModel, Survey, survey_samples
from sensord.noise.neighbours import Neighbours
from sensord.noise.response import ReceiverResponse
from sensord.noise.survey import LISTED_LINES
from sensord.pipeline import Pipeline, check_size
from sensord.scan.analysis.joining import Joiner
from sensord.scan.analysis.layout import Layout, pieces_of
from sensord.scan.analysis.panorama import Panorama
from sensord.scan.analysis.sampling import Sampling
from sensord.scan.analysis.signals import Signals
from sensord.scan.analysis.stretches import Cutter, VisitPart
from sensord.scan.analysis.visit import Judging, Learnt, Visit
from sensord.scan.tuning.steps import ScanPlan, Step
from sensord.scan.tuning.stream import LOOKS, TunedBlock
from sensord.signals import reach_samples

_STRETCH_S = 0.25
_STRETCH_VALUES = 1 << 21
"""Over all antennas."""
_MOST_WAITING_BYTES = 64 << 20


class Scanner:
    """An `Analyser` of `TunedBlock`, with the attributes that a `Pipeline` has.

    The first few visits wait until the receiver's spurs are known, and are judged then.
    """

    def __init__(self, plan: ScanPlan, judging: Judging) -> None:
        info = judging.info
        self.plan, self.channels, self._judging = plan, plan.channels, judging
        self._steps = {tuning: step for step in plan.steps for tuning in step.tunings}
        self._pieces = {step: pieces_of(step) for step in plan.steps}
        for pieces in filter(None, self._pieces.values()):
            check_size(info.antennas, pieces)
        for window in {channel.window for channel in plan.channels}:
            judging.detector.start(1, info.antennas, window)
        centers = sorted({tuning.center_hz for tuning in plan.tunings})
        self.receiver = ReceiverResponse(
            any(b - a < info.sample_rate_hz / 2 for a, b in pairwise(centers))
        )
        self.sampling, self.panorama = Sampling(len(plan.channels)), Panorama(plan)
        self.tuning = plan.tunings[0]
        """Where the radio is, or is going."""
        self.visits = self.passes = self.decided_sample = self.judged_samples = 0
        self.lines: tuple[SteadyLine, ...] = ()
        """The strongest that are not the receiver's, in order of frequency."""
        self.dead_antennas: tuple[int, ...] = ()
        self._neighbours = Neighbours([step.tunings for step in plan.steps])
        self._layout = Layout(plan.channels, plan.steps)
        self._events = Joiner()
        self._signals = Signals(plan, judging.search.max_per_s if judging.search else 0)
        self._learnt: dict[Tuning, Learnt] = {}
        self._lines: dict[Step, list[SteadyLine]] = {}
        self._rises_db: dict[Tuning, float] = {}
        self._matrices: dict[Channel, Samples] = {}
        self._look = survey_samples(info.antennas, info.sample_rate_hz)
        usual = min(round(_STRETCH_S * info.sample_rate_hz), _STRETCH_VALUES // info.antennas)
        self._cutter = Cutter(length := max(usual, self._look))
        longest_s = max(piece.window_s for pieces in self._pieces.values() for piece in pieces)
        reach = max(round(10 * longest_s * info.sample_rate_hz), length + reach_samples(info))
        self._conditioner = Conditioner(info.antennas, reach, image=True)
        self._waiting: deque[VisitPart] = deque()
        self._looks_left = LOOKS * self.receiver.shifted
        self._visit: Visit | None = None
        self._left = self.tuning

    @property
    def floor_rise_db(self) -> float:
        """At the median tuning."""
        return float(np.median([*self._rises_db.values()] or 0.0))

    def covariance(self, channel: int) -> Samples | None:
        """The last matrix of the latest visit. Any thread may ask."""
        return self._matrices.get(self.channels[channel])

    def cache_warmers(self) -> list[CacheWarmer]:
        """For every kind of filter bank, as a spur's notch changes the kind."""
        info, detector, search = self._judging.info, self._judging.detector, self._judging.search
        channels, ignore = plan_for_every_bank(info, self.channels[0].window)
        return Pipeline(info, channels, detector, ignore=ignore, search=search).cache_warmers()

    def push(self, block: IQBlock) -> Findings:
        """The decisions are all of one visit, whose tuning the findings have."""
        findings = Findings(self.tuning)
        if not isinstance(block, TunedBlock):
            if block.samples.size:
                raise ValueError("a scan's blocks must say which tuning they are from")
            return findings
        if block.tuning not in self._steps:  # it was on its way when the plan changed
            return findings
        self.tuning = block.tuning
        self._queue(self._cutter.push(block))
        self._judge_waiting(findings)
        if block.note and not self._waiting:  # the radio cannot get there, so nothing goes on
            step, sample = self._steps[block.tuning], block.first_sample
            self._events.arrive(step, sample)
            self._signals.arrive(step, block.tuning, sample, [])
            findings.events += map(_as_whole, self._events.leave(lambda _: True))
            findings.signals += self._signals.leave()
        return findings

    def pause(self) -> Findings:
        findings = Findings(self.tuning)
        self._queue(self._cutter.end_visit())
        self._looks_left *= not self._waiting
        while self._waiting:
            self._judge_waiting(findings)
        findings.events += map(_as_whole, self._events.close())
        findings.signals += self._signals.close()
        return findings

    def skip_to(self, sample: int) -> None:
        self._layout.skip_to(sample)
        self.decided_sample = sample

    def _queue(self, stretches: Iterable[VisitPart]) -> None:
        receiver = self.receiver
        for stretch in stretches:
            self._waiting.append(stretch)
            if stretch.first:
                stretch.levels = receiver.look(stretch.tuning, stretch.samples[:, : self._look])
                self._looks_left = max(self._looks_left - 1, 0)
            if stretch.levels:
                step = self._steps[stretch.tuning]
                self._neighbours.note(stretch.tuning, stretch.levels)
                self.panorama.add(step, stretch.tuning, receiver.spectrum, receiver.spurs)
            if sum(each.samples.nbytes for each in self._waiting) > _MOST_WAITING_BYTES:
                self._looks_left = 0

    def _judge_waiting(self, findings: Findings) -> None:
        """Up to the end of one visit."""
        while self._waiting and not self._looks_left:
            stretch = self._waiting.popleft()
            step = self._steps[stretch.tuning]
            visit = self._visit = self._visit or self._arrive(step, stretch)
            self.judged_samples -= visit.judged_samples
            found = visit.push(stretch.samples, last=stretch.last)
            self.judged_samples += visit.judged_samples
            findings.tuning, findings.sought = visit.tuning, step.sought(visit.tuning)
            findings.spurs_hz = visit.spurs_hz
            findings.floor = findings.floor if found.floor is None else found.floor
            self.decided_sample = visit.end_sample
            self._report(found, visit.end_sample if stretch.last else None, findings)
            self._note_banks(visit)
            if stretch.last:
                return self._leave(step, visit, findings)

    def _arrive(self, step: Step, stretch: VisitPart) -> Visit:
        """What a tuning has learnt is dropped if it no longer holds for the spurs or the level."""
        tuning, levels, receiver = stretch.tuning, stretch.levels, self.receiver
        noise, learnt = (
            self._neighbours.noise(tuning, levels) if levels else None,
            self._learnt.get(tuning),
        )
        level = noise.level if noise else None
        if not (learnt and receiver.are_spurs(learnt.spurs) and learnt.holds_at(noise)):
            model = NoiseModel(self._judging.info.antennas, tuning.sample_rate_hz)
            learnt = self._learnt[tuning] = Learnt(receiver.spurs, receiver.notch, level, model)
            if self.plan.searched(step, tuning):
                spurs = receiver.spurs if receiver.shifted else None
                learnt.finder = self._judging.finder(tuning, self._conditioner, model, spurs)
        learnt.noise.amend = partial(receiver.amend, level if noise and noise.hidden else None)
        first, pieces = stretch.first_sample, self._pieces[step]
        visit = Visit(self._judging, tuning, pieces, learnt, self._conditioner, first)
        wrapped = tuning != self._left and step.low_hz <= self._steps[self._left].low_hz
        self.passes += wrapped and self.visits > LOOKS
        self._layout.arrive(step, tuning)
        self._events.arrive(step, first)
        self._signals.arrive(step, tuning, first, visit.spurs_hz)
        return visit

    def _report(self, found: Findings, end_sample: int | None, findings: Findings) -> None:
        layout = self._layout
        for batch in found.decisions:
            for reported in layout.translate(batch):
                self.sampling.add(reported)
                findings.decisions += [*layout.time_away(reported), reported]
        events = (
            replace(event, channel=channel)
            for event in found.events
            if event.channel and (channel := layout.channel_of(event.channel))
        )
        findings.events += map(_as_whole, self._events.take(events, end_sample))
        self._signals.take(found, end_sample, findings)

    def _note_banks(self, visit: Visit) -> None:
        live = 0
        for bank in visit.banks:
            live |= int(np.bitwise_or.reduce(bank.background.live))
            if bank.latest is not None:
                for piece, matrix in zip(bank.group.channels, bank.latest.copy(), strict=True):
                    if channel := self._layout.channel_of(piece):
                        self._matrices[channel] = matrix
        if live:
            antennas = range(self._judging.info.antennas)
            self.dead_antennas = tuple(n for n in antennas if not live >> n & 1)

    def _leave(self, step: Step, visit: Visit, findings: Findings) -> None:
        """An event in a channel that lies on DC here waits for the step's other tuning."""
        heard = {self._layout.channel_of(part.piece) for part in step.parts}
        ended = self._events.leave(lambda event: event.channel in heard)
        findings.events += map(_as_whole, ended)
        findings.signals += self._signals.leave()
        findings.decisions += self._layout.leave()
        if locator := self._judging.locator:
            findings.ongoing += [*map(_as_whole, self._events.held()), *self._signals.held()]
            locator.finish(findings)
            locator.realign()
        self.sampling.end_visit()
        self.visits, self._visit, self._left = self.visits + 1, None, visit.tuning
        self._rises_db[visit.tuning] = max((b.background.rise_db for b in visit.banks), default=0)
        if visit.survey:
            self._list_lines(step, visit, visit.survey)

    def _list_lines(self, step: Step, visit: Visit, survey: Survey) -> None:
        self._lines[step] = [
            line
            for line in survey.steady_lines(visit.tuning)
            if step.low_hz <= line.center_hz < step.high_hz
            and not any(low <= line.center_hz <= high for low, high in visit.ignore)
        ]
        lines = sorted((x for own in self._lines.values() for x in own), key=lambda x: -x.snr_db)
        self.lines = tuple(sorted(lines[:LISTED_LINES], key=lambda line: line.center_hz))


def _as_whole(event: Transmission) -> Transmission:
    """An event has the band of its channel, in whichever of its parts it was found."""
    channel = event.channel
    assert channel is not None
    band = channel.center_hz, channel.bandwidth_hz
    name = f"{channel.name}@{event.start_sample}"
    return replace(event, id=name, center_hz=band[0], bandwidth_hz=band[1])
