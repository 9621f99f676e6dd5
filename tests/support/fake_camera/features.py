"""The camera's features: unsuitable power-on values, register addresses and GenICam XML."""

import struct
from dataclasses import dataclass

FORMATS = {
    # The PFNC and GigE Vision
    "Mono8": 0x01080001,
    "Mono10": 0x01100003,
    "Mono10p": 0x010A0046,
    "Mono12": 0x01100005,
    "Mono12p": 0x010C0047,
    "Mono12Packed": 0x010C0006,
    "Mono16": 0x01100007,
    "BayerRG8": 0x01080009,
    "BayerRG12": 0x01100011,
    "BayerRG12p": 0x010C0059,
    "BayerRG12Packed": 0x010C002B,
    "BayerRG16": 0x0110002F,
    # Lucid
    "PolarizeMono8": 0x81080001,
    "PolarizeMono12": 0x81100008,
    "PolarizeMono12p": 0x810C0047,
    "PolarizeMono12Packed": 0x810C0006,
    "PolarizeMono16": 0x81100007,
    # FLIR
    "Polarized8": 0x01080060,
    "Polarized10p": 0x010A0061,
    "Polarized12p": 0x010C0062,
    "Polarized16": 0x01100063,
    "BayerRGPolarized8": 0x01080064,
    "BayerRGPolarized10p": 0x010A0065,
    "BayerRGPolarized12p": 0x010C0066,
    "BayerRGPolarized16": 0x01100067,
    # Imaging Source
    "PolarizedMono8": 0x8108000A,
    "PolarizedMono12p": 0x810C000B,
    "PolarizedMono12Packed": 0x810C0010,
    "PolarizedMono16": 0x8110000C,
    "PolarizedBayerBG8": 0x8108000D,
    "PolarizedBayerBG12p": 0x810C000E,
    "PolarizedBayerBG12Packed": 0x810C0011,
    "PolarizedBayerBG16": 0x8110000F,
}
ALL_FORMATS = FORMATS | {"RGB8": 0x02180014}
FIRST_ADDRESS = 0x10000


@dataclass(frozen=True)
class Feature:
    kind: str  # its XML element
    initial_value: object  # a dict holds one value per entry of `selector`
    entries: dict | None = None
    # Minimum, maximum (a number or a feature name) and, for an integer, the step.
    limits: tuple = ()
    selector: str = ""
    unit: str = ""

    def encode_value(self, value):
        if self.kind == "Float":
            return struct.pack(">f", value)
        return struct.pack(">I", self.entries[value] if self.entries else value)

    def decode_value(self, data):
        (value,) = struct.unpack(">f" if self.kind == "Float" else ">I", data)
        if self.entries:
            return next(name for name, code in self.entries.items() if code == value)
        return bool(value) if self.kind == "Boolean" else value


def make_enumeration(initial_value, *entries, selector=""):
    return Feature(
        "Enumeration", initial_value, {e: i for i, e in enumerate(entries)}, selector=selector
    )


def make_integer(initial_value, minimum=0, maximum=2**32 - 1, step=1):
    return Feature("Integer", initial_value, limits=(minimum, maximum, step))


def make_float(initial_value, minimum, maximum, selector=""):
    return Feature("Float", initial_value, limits=(minimum, maximum), selector=selector)


FEATURES = {
    "Width": make_integer(64, 8, "WidthLimit", 8),
    "Height": make_integer(32, 2, "HeightLimit", 2),
    "OffsetX": make_integer(2, 0, "OffsetXLimit", 2),
    "OffsetY": make_integer(2, 0, "OffsetYLimit", 2),
    "PixelFormat": Feature("Enumeration", "RGB8", ALL_FORMATS),
    "ReverseX": Feature("Boolean", True),
    "ReverseY": Feature("Boolean", True),
    "BinningHorizontal": make_integer(2, 1, 4),
    "BinningVertical": make_integer(2, 1, 4),
    "DecimationHorizontal": make_integer(2, 1, 4),
    "DecimationVertical": make_integer(2, 1, 4),
    "AcquisitionMode": make_enumeration("SingleFrame", "Continuous", "SingleFrame"),
    "TriggerSelector": make_enumeration("AcquisitionStart", "AcquisitionStart", "FrameStart"),
    "TriggerMode": make_enumeration(
        {"AcquisitionStart": "On", "FrameStart": "On"}, "Off", "On", selector="TriggerSelector"
    ),
    "ChunkModeActive": Feature("Boolean", True),
    "AcquisitionFrameRateEnable": Feature("Boolean", False),
    "AcquisitionFrameRate": make_float(5.0, 1, "AcquisitionFrameRateLimit"),
    "ExposureAuto": make_enumeration("Continuous", "Off", "Continuous"),
    "ExposureTime": make_float(400_000.0, 30, 1e7),
    "GainAuto": make_enumeration("Continuous", "Off", "Continuous"),
    "Gain": Feature("Float", 30.0, limits=(0, 48), unit="dB"),
    "BalanceWhiteAuto": make_enumeration("Continuous", "Off", "Continuous"),
    "BalanceRatioSelector": make_enumeration("Red", "Red", "Green", "Blue"),
    "BalanceRatio": make_float(
        {"Red": 1.75, "Green": 1.25, "Blue": 2.5}, 0, 8, selector="BalanceRatioSelector"
    ),
    "Gamma": make_float(0.5, 0.25, 4),
    "GammaEnable": Feature("Boolean", True),
    "IspEnable": Feature("Boolean", True),
    "BlackLevel": make_float(4.0, 0, 12),
    "DeviceLinkThroughputLimit": make_integer(10_000_000, 1_000_000, 125_000_000),
    "GevSCPD": make_integer(50_000),
    "GevSCPSPacketSize": make_integer(16_000, 576, 16_000, 4),
    "GevHeartbeatTimeout": make_integer(300_000, 500),
    "AcquisitionStart": Feature("Command", 0),
    "AcquisitionStop": Feature("Command", 0),
}
"""The writable features."""

READ_ONLY_FEATURES = {
    **dict.fromkeys(["WidthLimit", "HeightLimit", "OffsetXLimit", "OffsetYLimit"], make_integer(0)),
    **dict.fromkeys(["PayloadSize", "GevLinkSpeed", "GevCurrentIPAddress"], make_integer(0)),
    **{f"{name}Offered": make_integer(0) for name in ALL_FORMATS},
    "AcquisitionFrameRateLimit": make_float(0.0, 0, 1000),
}
"""The read-only features."""

ALL_FEATURES = FEATURES | READ_ONLY_FEATURES
NAMES = {FIRST_ADDRESS + 4 * index: name for index, name in enumerate(ALL_FEATURES)}


def build_xml():
    guid = "5d0c1a52-7b1e-4c53-9a57-0f4b8e6d2c31"
    return (
        '<?xml version="1.0" encoding="utf-8"?>'
        '<RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1" ModelName="Fake" '
        'VendorName="Fake" StandardNameSpace="GEV" SchemaMajorVersion="1" SchemaMinorVersion="1" '
        'SchemaSubMinorVersion="0" MajorVersion="1" MinorVersion="0" SubMinorVersion="0" '
        f'ProductGuid="{guid}" VersionGuid="{guid}"><Category Name="Root"/><Port Name="Device"/>'
        '<Integer Name="TLParamsLocked"><Value>0</Value></Integer>'
        # One XML serves a family of models, and marks the features that this model lacks.
        '<Integer Name="DigitalShift"><pIsImplemented>HasDigitalShift</pIsImplemented>'
        '<Value>1</Value></Integer><Integer Name="HasDigitalShift"><Value>0</Value></Integer>'
        + "".join(
            _build_feature_xml(name) + _build_register_xml(name, address)
            for address, name in NAMES.items()
        )
        + "</RegisterDescription>"
    )


def _build_feature_xml(name):
    feature = ALL_FEATURES[name]
    body = ""
    for entry, code in (feature.entries or {}).items():
        offered = f"<pIsAvailable>{entry}Offered</pIsAvailable>" if name == "PixelFormat" else ""
        body += f'<EnumEntry Name="{entry}">{offered}<Value>{code}</Value></EnumEntry>'
    body += f"<pValue>{name}Register</pValue>"
    for tag, limit in zip(("Min", "Max", "Inc"), feature.limits, strict=False):
        tag = f"p{tag}" if isinstance(limit, str) else tag
        body += f"<{tag}>{limit}</{tag}>"
    if feature.unit:
        body += f"<Unit>{feature.unit}</Unit>"
    if feature.kind == "Command":
        body += "<CommandValue>1</CommandValue>"
    return f'<{feature.kind} Name="{name}">{body}</{feature.kind}>'


def _build_register_xml(name, address):
    kind, sign = ("IntReg", "<Sign>Unsigned</Sign>")
    if ALL_FEATURES[name].kind == "Float":
        kind, sign = ("FloatReg", "")
    access_mode = "RO" if name in READ_ONLY_FEATURES else "RW"
    return (
        f'<{kind} Name="{name}Register"><Address>{address:#x}</Address><Length>4</Length>'
        f"<AccessMode>{access_mode}</AccessMode><pPort>Device</pPort>"
        f"<Cachable>NoCache</Cachable>{sign}<Endianess>BigEndian</Endianess></{kind}>"
    )
