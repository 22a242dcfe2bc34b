"""The converted model, against values from the makers' files: by the `tokenizers` library, and in 32 bits."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

pytest.importorskip("onnxruntime")

from hestia.encoder.network import WIDTH, Network
from hestia.encoder.vectors import PIECES, Encoder, likeness, pack

BIRTHDAY = "Father's birthday is 14 April"


def test_tokens_and_numbers_are_those_of_the_original(encoder):
    network = Network(encoder)
    expected = {
        BIRTHDAY: [84725, 841, 17351, 342, 180, 1218, 7527],
        "我对海鲜过敏": [7397, 9198, 12203, 74947, 10589, 94938],
        "Gro\u0308ße: 43\n\n  ¿Qué?": [3133, 50633, 25, 180, 5227, 239, 180, 12642, 32304, 30],
        "مرحبا 👋": [145104, 25884, 58416, 193],
    }
    assert {text: network.tokenizer.tokens(text, 100) for text in expected} == expected
    first = [0.024, -0.015, 0.025, 0.015, -0.006, 0.005, 0.029, 0.028, 0.013, -0.015, 0.033, 0.022]
    assert network.run(expected[BIRTHDAY])[:12].tolist() == pytest.approx(first, abs=0.008)


def test_any_text_has_a_vector_that_is_like_itself_once_stored(encoder):
    loaded = Encoder(encoder)

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(st.text(max_size=40) | st.sampled_from(["", "\ud800", "<|return|>", "あ" * 10**6, "a b " * 10**6]))
    def check(text):
        pieces = loaded.pieces(text)
        assert 1 <= len(pieces) <= PIECES and pieces.shape[1] == WIDTH
        assert likeness(pieces, [pack(pieces)])[0] > 0.99

    check()


def test_texts_are_compared_across_languages_and_not_at_all_without_the_encoder(world, encoder):
    def compared():
        return world.wait(world.store.search.compare([BIRTHDAY], ["父亲的生日是四月十四日", "The tap drips"]))

    [[same, other]] = compared()
    assert same > 0.6 and other < 0.2
    world.do("config.set", key="memory.encoder", value="false")
    assert compared() is None
