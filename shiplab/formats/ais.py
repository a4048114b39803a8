"""The former home of these names."""

from shiplab.ais.files import read_ais as read_ais
from shiplab.ais.nmea import nmea_lines as nmea_lines
from shiplab.ais.reports import AisLog as AisLog
from shiplab.ais.reports import Report as Report
from shiplab.ais.reports import Vessel as Vessel
from shiplab.formats.times import iso_time as iso_time
from shiplab.formats.times import parse_start as parse_start
