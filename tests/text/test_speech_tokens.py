import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.prompts import checked_prompt, with_prompt
from keras_seq2seq.text.speech import SpeechTokens
from tests.speech_models import whisper_tokenizer

MULTILINGUAL, ENGLISH = whisper_tokenizer(), whisper_tokenizer(multilingual=False)


@pytest.mark.parametrize(
    ("name", "code"), [("de", "de"), ("de-DE", "de"), ("German", "de"), ("zh_TW", "zh")]
)
def test_a_language_in_any_spelling_frames_the_targets(name, code):
    tokenizer = with_prompt(MULTILINGUAL, {"source_language": name})
    frame = [f"<|{code}|>", "<|transcribe|>", "<|notimestamps|>", "<|endoftext|>"]
    assert tokenizer.tokens(tokenizer.encode("", "target")) == frame
    assert SpeechTokens.of(tokenizer).language == code


def test_the_language_and_the_task_are_set_apart():
    tokenizer = with_prompt(MULTILINGUAL, {"target_language": "English"})
    assert (SpeechTokens.of(tokenizer).language, SpeechTokens.of(tokenizer).translates) == (
        None,
        True,
    )
    speech = SpeechTokens.of(with_prompt(tokenizer, {"source_language": "fr"}))
    assert (speech.language, speech.translates) == ("fr", True)


def test_english_asks_nothing_of_an_english_model():
    asked = {"source_language": "en-GB", "target_language": "en"}
    assert not any(checked_prompt(ENGLISH, asked, False).values())


@pytest.mark.parametrize(
    ("tokenizer", "given", "message"),
    [
        (MULTILINGUAL, {"source_language": "Germna"}, "no language 'Germna'. It has de,"),
        (MULTILINGUAL, {"target_language": "de"}, "only into English"),
        (MULTILINGUAL, {"prefix": "say: "}, "takes no prefix"),
        (ENGLISH, {"source_language": "de"}, "only English"),
    ],
)
def test_what_whisper_cannot_do_is_refused(tokenizer, given, message):
    with pytest.raises(InputError, match=message):
        checked_prompt(tokenizer, given, False)


def test_a_tokenizer_that_was_trained_here_has_none():
    speech = SpeechTokens.of(ks.Tokenizer.train([("a", "<|en|>")], target_tokens="word"))
    assert not (speech or speech.languages or speech.language or speech.no_speech)
