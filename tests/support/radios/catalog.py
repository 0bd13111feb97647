"""A stand-in for each driver of a radio, by the driver's name."""

from tests.support.radios.dongle import Dongle, RtlTcp
from tests.support.radios.flowgraph import Flowgraph
from tests.support.radios.heimdall import Heimdall
from tests.support.radios.iio import Ad936x
from tests.support.radios.soapy import SoapyRadio

RADIOS = {
    "pluto": Ad936x,
    "kraken": Heimdall,
    "rtlsdr": lambda: Dongle().load(),
    "rtl_tcp": RtlTcp,
    "soapy": SoapyRadio,
    "gnuradio": Flowgraph,
}
