from multiprocessing import Pipe

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.live.ipc import MessagePipe, SharedFrameReader, SharedFrameWriter


def create_endpoints():
    writer_pipe, reader_pipe = map(MessagePipe, Pipe())
    return SharedFrameWriter(writer_pipe.send_message), reader_pipe, SharedFrameReader()


@given(st.lists(st.booleans(), max_size=30))
def test_reader_gets_newest_frame_and_writer_does_not_overwrite_it(writes):
    writer, reader_pipe, reader = create_endpoints()
    written_count, last_read_id, borrowed_pixels = 0, 0, None
    for is_write in writes:
        if is_write:
            written_count += 1
            writer.write_frame(np.full((4, 6), written_count, np.uint16), written_count)
        else:
            borrowed_pixels = None
            writer.mark_reader_ready()
        for descriptor in reader_pipe.receive_messages():
            assert borrowed_pixels is None
            assert (
                descriptor.metadata == written_count == last_read_id + descriptor.dropped_count + 1
            )
            borrowed_pixels, last_read_id = reader.read_frame(descriptor), descriptor.metadata
        assert borrowed_pixels is None or (borrowed_pixels == last_read_id).all()
    writer.discard_frames()


@pytest.mark.parametrize("shape", [(2, 2), (8, 4, 3), (4, 2, 6, 1)])
def test_frames_may_change_in_shape_and_type(shape):
    writer, reader_pipe, reader = create_endpoints()
    for dtype in (np.uint8, np.uint16):
        pixels = np.random.default_rng(0).integers(0, 255, shape, dtype)[::-1]
        writer.write_frame(pixels, None)
        (descriptor,) = reader_pipe.receive_messages()
        np.testing.assert_array_equal(reader.read_frame(descriptor), pixels, strict=True)
        writer.mark_reader_ready()


def test_discarded_frame_cannot_be_read_but_mapped_view_stays_valid():
    writer, reader_pipe, reader = create_endpoints()
    writer.write_frame(np.full((2, 2), 7, np.uint8), None)
    (descriptor,) = reader_pipe.receive_messages()
    borrowed_pixels = reader.read_frame(descriptor)
    writer.discard_frames()
    del reader
    assert SharedFrameReader().read_frame(descriptor) is None
    assert (borrowed_pixels == 7).all()


def test_pipe_detects_closed_remote_end():
    local_pipe, remote_pipe = map(MessagePipe, Pipe())
    remote_pipe.send_message("last message")
    remote_pipe.connection.close()
    assert (local_pipe.receive_messages(), local_pipe.is_open) == (["last message"], False)
    local_pipe.send_message("dropped")
