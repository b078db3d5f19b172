import json

from hypothesis import given
from hypothesis import strategies as st

from domain.jsontext import unescaped
from domain.log.search_text import whole_text
from domain.text import folded

TEXTS = st.text(st.characters(codec="utf-8") | st.sampled_from('\\"unü/'))


@given(TEXTS, st.booleans())
def test_unescaping_undoes_what_json_does(text, as_ascii):
    assert unescaped(json.dumps(text, ensure_ascii=as_ascii)[1:-1]) == text


@given(TEXTS, st.integers(1, 5))
def test_text_is_found_however_often_it_was_written_as_json(text, times):
    stored = text
    for _ in range(times):
        stored = json.dumps({"value": stored})
    assert folded(text) in whole_text(stored.encode())


def test_the_two_ways_to_write_an_accent_or_a_syllable_fold_alike():
    assert folded("Mu\u0308ller \u1112\u1161\u11ab \u304b\u3099") == folded("müller 한 が")
    assert folded("か") not in folded("が")
