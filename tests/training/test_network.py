import torch
from hypothesis import given
from hypothesis import strategies as st

from training.network import decode_radiance, encode_radiance, pack_blocks, unpack_blocks


@given(st.tuples(*[st.integers(1, 4)] * 4))
def test_pack_and_unpack_are_inverse(sizes):
    batch_size, channel_count, rows, columns = sizes
    image = torch.rand(batch_size, channel_count, 2 * rows, 2 * columns)
    packed = pack_blocks(image)
    assert packed.shape == (batch_size, 4 * channel_count, rows, columns)
    assert torch.equal(packed[:, channel_count : 2 * channel_count], image[..., ::2, 1::2])
    assert torch.equal(unpack_blocks(packed), image)


@given(st.floats(-1, 50))
def test_decode_inverts_encode_and_clips_negative_radiance(value):
    radiance = torch.tensor(value)
    torch.testing.assert_close(decode_radiance(encode_radiance(radiance)), radiance.clamp(min=0))
