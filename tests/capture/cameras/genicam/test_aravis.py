"""USB3 Vision on a mock libaravis. tests/system has GigE on the real library."""

from unittest.mock import Mock

import pytest

from capture.cameras.genicam import aravis


@pytest.mark.parametrize(("is_gige", "expected_modes"), [(True, []), (False, [1])])
def test_usb_mode_is_asynchronous_when_the_stream_is_created(monkeypatch, is_gige, expected_modes):
    """`arv_device_create_stream` copies the device's mode; ARV_UV_USB_MODE_ASYNC is 1."""
    modes, modes_at_creation = [], []
    library = Mock()
    library.arv_open_device.return_value = library.arv_device_get_feature.return_value = 1
    library.arv_buffer_new.return_value = 1
    library.arv_gc_feature_node_get_value_as_string.return_value = b"64"
    library.arv_uv_device_set_usb_mode.side_effect = lambda _, mode: modes.append(mode)
    library.arv_device_create_stream.side_effect = lambda *_: modes_at_creation.extend(modes)
    monkeypatch.setattr(aravis, "load_library", lambda: library)
    aravis.AravisDevice(b"camera", is_gige).open_stream()
    assert modes_at_creation == expected_modes
