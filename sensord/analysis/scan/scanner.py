"""The analyser of a scan."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np

from sensord.analysis.pipeline import Pipeline, check_size
from sensord.analysis.scan.floors import RAISED, Floors
from sensord.analysis.scan.joining import Joiner
from sensord.analysis.scan.layout import Layout, pieces_of
from sensord.analysis.scan.panorama import Panorama
from sensord.analysis.scan.receiver import Levels, Receiver
from sensord.analysis.scan.sampling import Sampling
from sensord.analysis.scan.visit import Judging, Learnt, Visit
from sensord.dsp.conditioning import Conditioner
from sensord.dsp.survey import Survey, survey_samples
from sensord.frames import Channel, Findings, IQBlock, Samples, SteadyLine, Transmission, Tuning
from sensord.scanning.steps import ScanPlan, Step
from sensord.scanning.stream import LOOKS, TunedBlock

_STRETCH_S = 0.25
_STRETCH_VALUES = 1 << 21
"""Over all antennas."""
_MOST_WAITING_BYTES = 64 << 20
_LISTED_LINES = 32


@dataclass
class _Stretch:
    """A visit is judged in stretches of one length, so it does not matter how its blocks came."""

    tuning: Tuning
    first_sample: int
    first: bool
    blocks: list[Samples] = field(default_factory=list)
    count: int = 0
    last: bool = False
    levels: Levels | None = None


class Scanner:
    """An `Analyser` of `TunedBlock`. A visit ends where the tuning changes, or at a gap.

    The first few visits wait until the receiver's spurs are known, and are judged then.
    """

    def __init__(self, plan: ScanPlan, judging: Judging) -> None:
        info = judging.info
        self.plan, self.channels, self._judging = plan, plan.channels, judging
        self._steps = {tuning: step for step in plan.steps for tuning in step.tunings}
        self._pieces = {step: pieces_of(step) for step in plan.steps}
        for pieces in self._pieces.values():
            check_size(info.antennas, pieces)
        for window in {channel.window for channel in plan.channels}:
            judging.detector.start(1, info.antennas, window)
        centers = sorted({tuning.center_hz for tuning in plan.tunings})
        self.receiver = Receiver(any(b - a < info.sample_rate_hz / 2 for a, b in pairwise(centers)))
        self.sampling, self.panorama = Sampling(len(plan.channels)), Panorama(plan)
        self.tuning = plan.tunings[0]
        """Where the radio is, or is going."""
        self.heard_samples = dict.fromkeys(plan.steps, 0)
        self.visits = self.decided_sample = self._judged_samples = 0
        self.lines: tuple[SteadyLine, ...] = ()
        """The strongest that are not the receiver's, in order of frequency."""
        self.dead_antennas: tuple[int, ...] = ()
        self._floors, self._layout = Floors(plan.steps), Layout(plan.channels, plan.steps)
        self._events = Joiner()
        self._learnt: dict[Tuning, Learnt] = {}
        self._lines: dict[Step, list[SteadyLine]] = {}
        self._rises_db: dict[Tuning, float] = {}
        self._matrices: dict[Channel, Samples] = {}
        longest_s = max(piece.window_s for pieces in self._pieces.values() for piece in pieces)
        reach = round(10 * longest_s * info.sample_rate_hz)
        self._conditioner = Conditioner(info.antennas, reach, image=True)
        self._look = survey_samples(info.antennas, info.sample_rate_hz)
        usual = min(round(_STRETCH_S * info.sample_rate_hz), _STRETCH_VALUES // info.antennas)
        self._length = max(usual, self._look)
        self._filling: _Stretch | None = None
        self._waiting: deque[_Stretch] = deque()
        self._looks_left = LOOKS * self.receiver.shifted
        self._visit: Visit | None = None

    @property
    def judged_samples(self) -> int:
        return self._judged_samples + (self._visit.judged_samples if self._visit else 0)

    @property
    def floor_rise_db(self) -> float:
        """At the median tuning."""
        return float(np.median([*self._rises_db.values()] or 0.0))

    def covariance(self, channel: int) -> Samples | None:
        """The last matrix of the latest visit. Any thread may ask."""
        return self._matrices.get(self.channels[channel])

    def compile(self) -> None:
        """Load the kernels of both kinds of filter bank, as a spur's notch changes the kind."""
        info, rate_hz = self._judging.info, self.tuning.sample_rate_hz
        window = self.channels[0].window
        widths = rate_hz / 4, rate_hz / 4.5
        channels = [Channel(str(hz), info.center_hz, hz, window, window) for hz in widths]
        Pipeline(info, channels, self._judging.detector).compile()

    def push(self, block: IQBlock) -> Findings:
        """The decisions are all of one visit, whose tuning the findings have."""
        findings, filling = Findings(self.tuning), self._filling
        if not isinstance(block, TunedBlock):
            if block.samples.size:
                raise ValueError("a scan's blocks must say which tuning they are from")
            return findings
        if block.tuning not in self._steps:  # it was on its way when the plan changed
            return findings
        position = filling and (filling.tuning, filling.first_sample + filling.count)
        if position != (block.tuning, block.first_sample) or not block.samples.size:
            self._end_visit()
        self.tuning, samples, first = block.tuning, block.samples, block.first_sample
        while samples.size:
            stretch = self._filling = self._filling or _Stretch(block.tuning, first, first=True)
            taken, samples = np.hsplit(samples, [self._length - stretch.count])
            stretch.blocks.append(taken.copy())
            stretch.count, first = stretch.count + taken.shape[1], first + taken.shape[1]
            if stretch.count == self._length:
                self._queue(stretch)
                self._filling = _Stretch(block.tuning, first, first=False)
        self._judge_waiting(findings)
        if block.note and not self._waiting:
            self._events.arrive(self._steps[block.tuning], block.first_sample)
            findings.events += self._events.leave(lambda _: True)
        return findings

    def pause(self) -> Findings:
        findings = Findings(self.tuning)
        self._end_visit()
        self._looks_left *= not self._waiting
        while self._waiting:
            self._judge_waiting(findings)
        findings.events += self._events.close()
        return findings

    def skip_to(self, sample: int) -> None:
        self._layout.skip_to(sample)
        self.decided_sample = sample

    def _end_visit(self) -> None:
        if stretch := self._filling:
            stretch.last, self._filling = True, None
            self._queue(stretch)

    def _queue(self, stretch: _Stretch) -> None:
        antennas = self._judging.info.antennas
        stretch.blocks = [np.hstack([np.empty((antennas, 0), np.complex64), *stretch.blocks])]
        self._waiting.append(stretch)
        if stretch.first:
            stretch.levels = self.receiver.look(stretch.tuning, stretch.blocks[0][:, : self._look])
            self._looks_left = max(self._looks_left - 1, 0)
            if stretch.levels:
                step, receiver = self._steps[stretch.tuning], self.receiver
                self._floors.note(step, stretch.levels)
                self.panorama.add(step, stretch.tuning, receiver.spectrum, receiver.spurs)
        if sum(each.blocks[0].nbytes for each in self._waiting) > _MOST_WAITING_BYTES:
            self._looks_left = 0

    def _judge_waiting(self, findings: Findings) -> None:
        """Up to the end of one visit."""
        while self._waiting and not self._looks_left:
            stretch = self._waiting.popleft()
            visit = self._visit = self._visit or self._arrive(stretch)
            found = visit.push(stretch.blocks[0], last=stretch.last)
            findings.tuning, self.decided_sample = visit.tuning, visit.end_sample
            for batch in found.decisions:
                for reported in self._layout.translate(batch):
                    self.sampling.add(reported)
                    findings.decisions += [*self._layout.time_away(reported), reported]
            end_sample = visit.end_sample if stretch.last else None
            events = filter(None, map(self._as_planned, found.events))
            findings.events += self._events.take(events, lambda _: True, end_sample)
            self._note_banks(visit)
            if stretch.last:
                return self._leave(visit, findings)

    def _arrive(self, stretch: _Stretch) -> Visit:
        """What a tuning has learnt is dropped if it took a spur or a wide signal for its noise."""
        tuning, levels, receiver = stretch.tuning, stretch.levels, self.receiver
        step, learnt = self._steps[tuning], self._learnt.get(tuning)
        floor = self._floors.under(step, levels) if levels else None
        if (
            learnt is None
            or not receiver.are_spurs(learnt.spurs)
            or (floor and (learnt.first_level or 0) > RAISED * floor)
        ):
            level = floor or (levels.median if levels else None)
            learnt = self._learnt[tuning] = Learnt(receiver.spurs, receiver.notch, level)
        self._layout.arrive(step, tuning)
        self._events.arrive(step, stretch.first_sample)
        pieces, amend = self._pieces[step], partial(self._amend, floor)
        first = stretch.first_sample
        return Visit(self._judging, tuning, pieces, learnt, self._conditioner, first, amend)

    def _amend(self, floor: float | None, survey: Survey) -> Survey:
        if floor:
            places = (np.arange(len(x)) / len(x) for x in (survey.floor, self.receiver.passband))
            expected = floor * np.interp(next(places), next(places), self.receiver.passband)
            hidden = survey.floor > math.sqrt(RAISED) * expected
            survey = replace(survey, floor=np.where(hidden, expected, survey.floor))
        return replace(survey, spurs_notched=self.receiver.shifted)

    def _as_planned(self, event: Transmission) -> Transmission | None:
        assert event.channel is not None
        channel = self._layout.channel_of(event.channel)
        if channel is None or channel == event.channel:
            return event if channel else None
        event = replace(event, id=f"{channel.name}@{event.start_sample}", channel=channel)
        return replace(event, center_hz=channel.center_hz, bandwidth_hz=channel.bandwidth_hz)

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

    def _leave(self, visit: Visit, findings: Findings) -> None:
        step = self._steps[visit.tuning]
        findings.decisions += self._layout.leave()
        findings.events += self._events.leave(self._audible(step, visit))
        self.sampling.end_visit()
        self.heard_samples[step] += visit.end_sample - visit.first_sample
        self._judged_samples += visit.judged_samples
        self.visits, self._visit = self.visits + 1, None
        self._rises_db[visit.tuning] = max((b.background.rise_db for b in visit.banks), default=0)
        if visit.survey:
            self._list_lines(step, visit, visit.survey)

    def _audible(self, step: Step, visit: Visit) -> Callable[[Transmission], bool]:
        """A channel that lies on DC here waits for the step's other tuning."""
        heard = {self._layout.channel_of(part.piece) for part in step.parts}
        return lambda event: event.channel in heard

    def _list_lines(self, step: Step, visit: Visit, survey: Survey) -> None:
        self._lines[step] = [
            line
            for line in survey.steady_lines(visit.tuning)
            if step.low_hz <= line.center_hz < step.high_hz
            and not any(low <= line.center_hz <= high for low, high in visit.ignore)
        ]
        lines = sorted((x for own in self._lines.values() for x in own), key=lambda x: -x.snr_db)
        self.lines = tuple(sorted(lines[:_LISTED_LINES], key=lambda line: line.center_hz))
