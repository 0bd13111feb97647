import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.units import format_hz, parse_degrees, parse_hz, parse_hz_range


@pytest.mark.parametrize(
    ("text", "hz"),
    [
        ("433.92M", 433.92e6),
        ("433.92 mhz", 433.92e6),
        (" 12.5\N{NO-BREAK SPACE}kHz\n", 12.5e3),
        ("2.4 MS/s", 2.4e6),
        ("250ksps", 250e3),
        ("1.09G", 1.09e9),
        ("1e6", 1e6),
        ("1E3k", 1e6),
        ("-.5k", -500),
        ("50 Hz", 50),
    ],
)
def test_reads_what_people_type(text, hz):
    assert parse_hz(text) == hz


@pytest.mark.parametrize("text", ["", "M", "nan", "inf", "1e999", "433,92M", "4 33", "5 dB", "1kM"])
def test_refuses_the_rest_by_name(text):
    with pytest.raises(ValueError, match=repr(text)):
        parse_hz(text)


@pytest.mark.parametrize(
    ("hz", "text"), [(0, "0 Hz"), (100e6, "100 MHz"), (-12.5e3, "-12.5 kHz"), (-0.01, "0 Hz")]
)
def test_writes_the_shortest_form(hz, text):
    assert format_hz(hz) == text


@given(st.floats(-1e11, 1e11))
def test_reads_back_what_it_writes(hz):
    assert parse_hz(format_hz(hz)) == pytest.approx(hz, abs=0.051)


def test_ranges():
    assert parse_hz_range("-5k : 433.95M") == (-5e3, 433.95e6)
    with pytest.raises(ValueError, match="swap"):
        parse_hz_range("2M:1M")
    with pytest.raises(ValueError, match="not a frequency range"):
        parse_hz_range("1M-2M")


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("100.600:100.610M", 100.6e6, 100.61e6),
        ("118:137 MHz", 118e6, 137e6),
        ("118M:137", 118e6, 137e6),
        ("0:30M", 0, 30e6),
        ("0M:30", 0, 30e6),
        ("-5:5k", -5e3, 5e3),
        ("-5k:5", -5e3, 5e3),
        ("-20:-10k", -20e3, -10e3),
        ("500:2k", 500, 2e3),
        ("1Hz:2k", 1, 2e3),
        ("-5000:5k", -5e3, 5e3),
        ("433900000:434M", 433.9e6, 434e6),
        ("433.9M:434e6", 433.9e6, 434e6),
        ("100:200", 100, 200),
    ],
)
def test_a_unit_that_is_written_once_serves_both_ends_unless_one_is_in_hertz(text, low, high):
    assert parse_hz_range(text) == (low, high)


@pytest.mark.parametrize("text", ["900:1.2G", "100530:100.55M", "137:118M", "137M:118"])
def test_a_range_that_no_one_unit_puts_in_order_is_not_read_from_a_few_hertz(text):
    with pytest.raises(ValueError, match=r"give each end its unit|118 MHz: swap them"):
        parse_hz_range(text)


@pytest.mark.parametrize(
    ("text", "degrees"),
    [
        ("53°21'N", 53.35),
        ("53° 21\N{PRIME} 36\N{DOUBLE PRIME} s", -53.36),
        ("53º21\N{RIGHT SINGLE QUOTATION MARK}36''N", 53.36),
        ("N 53 21.6", 53.36),
        ("53:21:36", 53.36),
        ("53.35° S", -53.35),
        ("-0°30'", -0.5),
        (" \N{MINUS SIGN}6.26 ", -6.26),
    ],
)
def test_a_position_as_maps_and_people_write_it(text, degrees):
    assert parse_degrees(text, "NS") == degrees


@pytest.mark.parametrize(
    "text", ["", "53,35", "53°21'E", "-53S", "N53S", "53°61'", "53.5°21'", "0021.0N", "53.3, -6.2"]
)
def test_a_position_in_doubt_is_refused(text):
    with pytest.raises(ValueError, match=repr(text)):
        parse_degrees(text, "NS")
