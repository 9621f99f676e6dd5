"""The fake camera's process: GigE Vision's control protocol (GVCP) and stream protocol (GVSP)."""

import copy
import dataclasses
import io
import select
import socket
import struct
import sys
import threading
import time
import zipfile
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection

from tests.support.fake_camera import features
from tests.support.fake_camera.firmware import Firmware
from tests.support.fake_camera.isolation import is_loopback_only

VENDOR, SERIAL = "Fake", "0001"
DISCOVER, RESEND, READ_REGISTER, WRITE_REGISTER, READ, WRITE = 0x02, 0x40, 0x80, 0x82, 0x84, 0x86
SUCCESS, ACCESS_DENIED = 0, 0x8006
PRIVILEGE, STREAM_PORT, PRODUCER_MARK, XML = 0xA00, 0xD00, 0xA000, 0x20000
LEADER, TRAILER, PAYLOAD = 1, 2, 3
HEADER_BYTES = 36  # IP, UDP and GVSP
BURST_BYTES = 128 << 10  # bytes between pauses, to pace a frame as a cable would
NAMES = features.NAMES | {0xD04: "GevSCPSPacketSize"}  # which also has a standard address


class Server:
    def __init__(self, firmware):
        self.firmware = firmware
        self.control = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.control.bind(("", 3956))
        self.frames_sent = 0
        self._stream = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._recent_packets = {}  # packets by block id, for resending
        self._memory = _build_bootstrap_memory()
        self._controller, self._last_heartbeat_s = None, 0.0

    def apply_changes(self, changes):
        self.firmware.conditions = dataclasses.replace(self.firmware.conditions, **changes)
        if self._failure == "unplugged":  # Power over Ethernet: unplugging resets the camera
            self.firmware.power_on()
        if self._failure in ("unplugged", "busy"):
            self._release_control()
        return {
            "id": f"{self.firmware.conditions.model}-{SERIAL}",
            "settings": self.firmware.settings,
            "frames_sent": self.frames_sent,
            "fps": self.firmware.fps,
            "controlled": self._controller is not None,
            "driver": "gentl" if self._read_word(PRODUCER_MARK) else "aravis",
        }

    def handle_request(self):
        request, sender = self.control.recvfrom(2048)
        _, _, command, _, request_id = struct.unpack(">BBHHH", request[:8])
        if self._failure == "unplugged":
            return
        if command == RESEND:
            _, block, first, last = struct.unpack(">HHII", request[8:20])
            self._send_packets(self._recent_packets.get(block, [])[first : last + 1])
            return
        if sender == self._controller:
            self._last_heartbeat_s = time.monotonic()
        status, body = self._execute_command(command, request[8:], sender)
        header = struct.pack(">HHHH", status, command + 1, len(body), request_id)
        self.control.sendto(header + body, sender)

    def check_heartbeat(self):
        timeout_s = self.firmware.settings["GevHeartbeatTimeout"] / 1000
        if time.monotonic() - self._last_heartbeat_s > timeout_s:
            self._release_control()

    def stream_frames(self):
        """Send frames forever. A new exposure takes effect one frame late, as on a real sensor."""
        latched = deque(maxlen=2)
        deadline_s = 0.0
        while True:
            if not self.firmware.free_running or not self._read_word(STREAM_PORT):
                latched.clear()
                time.sleep(0.005)
                continue
            settings = copy.deepcopy(self.firmware.settings)
            latched.append({name: settings[name] for name in ("ExposureTime", "Gain")})
            if self._failure != "stalled":
                self._send_frame(settings | latched[0])
            deadline_s = max(deadline_s + 1 / self.firmware.fps, time.monotonic())
            while self.firmware.running and time.monotonic() < deadline_s:
                time.sleep(min(max(deadline_s - time.monotonic(), 0), 0.01))

    @property
    def _failure(self):
        return self.firmware.conditions.failure

    def _execute_command(self, command, body, sender):
        address = int.from_bytes(body[:4])
        if command == DISCOVER:
            return SUCCESS, self._read_memory(0, 0xF8)
        if command == READ_REGISTER:
            return SUCCESS, self._read_memory(address, 4)
        if command == READ:
            return SUCCESS, body[:4] + self._read_memory(address, int.from_bytes(body[6:8]))
        assert command in (WRITE_REGISTER, WRITE)
        is_written = self._write_memory(address, body[4:], sender)
        return SUCCESS if is_written else ACCESS_DENIED, struct.pack(">I", is_written)

    def _read_memory(self, address, size):
        if name := NAMES.get(address):
            return features.ALL_FEATURES[name].encode_value(self.firmware.read(name))
        self._memory[0x68:0x88] = self.firmware.conditions.model.encode().ljust(32, b"\0")
        return bytes(self._memory[address : address + size]).ljust(size, b"\0")

    def _write_memory(self, address, data, sender):
        if address == PRIVILEGE and self._controller is None and self._failure != "busy":
            self._controller, self._last_heartbeat_s = sender, time.monotonic()
        if sender != self._controller:
            return False
        if name := NAMES.get(address):
            return self.firmware.write(name, features.ALL_FEATURES[name].decode_value(data))
        self._memory[address : address + len(data)] = data
        if not self._read_word(PRIVILEGE):
            self._release_control()
        return True

    def _read_word(self, address):
        return int.from_bytes(self._memory[address : address + 4])

    def _release_control(self):
        """Release control but leave acquisition running, as after a program's crash."""
        self._controller = None
        for address in (PRIVILEGE, STREAM_PORT, PRODUCER_MARK):
            self._memory[address : address + 4] = bytes(4)

    def _send_frame(self, s):
        block = self.frames_sent % 65535 + 1
        data = memoryview(self.firmware.get_frame_bytes(self.frames_sent, s))
        code = features.ALL_FORMATS[s["PixelFormat"]]
        roi = (s["Width"], s["Height"], s["OffsetX"], s["OffsetY"])
        size = s["GevSCPSPacketSize"] - HEADER_BYTES
        bodies = [
            (LEADER, struct.pack(">HHQI4IHH", 0, 1, time.monotonic_ns(), code, *roi, 0, 0)),
            *((PAYLOAD, data[start : start + size]) for start in range(0, len(data), size)),
            (TRAILER, struct.pack(">HHI", 0, 1, s["Height"])),
        ]
        packets = [
            (struct.pack(">HHI", 0, block, kind << 24 | packet_id), body)
            for packet_id, (kind, body) in enumerate(bodies)
        ]
        if self._failure == "incomplete":
            packets[len(packets) // 2] = None
        self._recent_packets = {block - 1: self._recent_packets.get(block - 1, []), block: packets}
        burst = BURST_BYTES // size
        for start in range(0, len(packets), burst):
            self._send_packets(packets[start : start + burst])
            time.sleep(0.0003)
        self.frames_sent += 1

    def _send_packets(self, packets):
        port, mtu = self._read_word(STREAM_PORT) & 0xFFFF, self.firmware.conditions.path_mtu
        for packet in packets:
            if port and packet and len(packet[1]) + HEADER_BYTES <= mtu:
                self._stream.sendmsg(packet, [], 0, ("127.0.0.1", port))


def _build_bootstrap_memory():
    """Return the GigE Vision bootstrap registers, followed by the zipped XML."""
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("fake.xml", features.build_xml())
    description = zipped.getvalue()
    memory = bytearray(XML) + description
    for address, data in {
        0x000: struct.pack(">HHI", 1, 2, 0x80000001),  # version 1.2, big-endian, UTF-8
        0x00A: bytes([2, 0, 0, 0, 0, 1]),  # MAC address
        0x024: socket.inet_aton("127.0.0.1"),
        0x034: socket.inet_aton("255.0.0.0"),
        0x048: VENDOR.encode(),
        0x0D8: SERIAL.encode(),
        0x200: f"Local:fake.zip;{XML:x};{len(description):x}".encode(),
        0x904: struct.pack(">I", 1),  # stream channels
        0x934: struct.pack(">I", 0b110),  # it can resend packets and write memory
    }.items():
        memory[address : address + len(data)] = data
    return memory


def main(connection):
    """Serve until `connection`, which delivers changes to `Conditions`, is closed."""
    assert is_loopback_only(), "the fake camera runs only inside isolate_network()"
    server = Server(Firmware(*connection.recv()))
    threading.Thread(target=server.stream_frames, daemon=True).start()
    with suppress(EOFError):
        while True:
            ready, _, _ = select.select([server.control, connection], [], [], 0.1)
            if server.control in ready:
                server.handle_request()
            if connection in ready:
                connection.send(server.apply_changes(connection.recv()))
            server.check_heartbeat()


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
