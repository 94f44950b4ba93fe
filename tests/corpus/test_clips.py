"""Tables of audio files and transcripts, and the layouts of speech data sets."""

import json
from pathlib import Path

import pytest

from keras_seq2seq.corpus.inspection import inspect_corpus, report_lines
from keras_seq2seq.corpus.pairs import as_corpus, read_pairs, read_sources
from keras_seq2seq.errors import InputError, Notice
from tests.recordings import tone, write_wav

pytestmark = pytest.mark.filterwarnings("error::keras_seq2seq.errors.Notice")


def data_set(folder, clips, **tables):
    for name, text in tables.items():
        (folder / name.replace("_", ".")).write_text(text)
    return [write_wav(folder / each, tone(n)) for n, each in enumerate(clips, start=1)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t_tsv", "audio\ttext\nx/a.wav\tOne, two\nx/b.WAV\tThree\n"),
        ("t_tsv", "x/a.wav\tOne, two\nx/b.WAV\tThree\n"),
        ("t_tsv", "My clips\n\nGesagt\tDatei\nOne, two\tx\\a.wav\nThree\tx\\b.WAV \n"),
        ("t_txt", "x/a.wav|One, two\nx/b.WAV|Three\n"),
        ("t_csv", 'id,file_name,size,Transcription\n1,x/a.wav,9,"One, two"\n2,x/b.WAV,9,Three\n'),
        ("t_csv", "wav;words\nx/a.wav;One, two\nx/b.WAV;Three\n"),
        (
            "t_jsonl",
            '{"text": "One, two", "audio_filepath": "x/a.wav", "duration": 1, "offset": 0.0}\n'
            '{"text": "Three", "audio_filepath": "x/b.WAV", "duration": 2, "offset": 0}\n',
        ),
    ],
)
def test_paths_are_relative_to_their_table(tmp_path, name, text):
    a, b = data_set(tmp_path, ["x/a.wav", "x/b.WAV"], **{name: text})
    expected = [(a, "One, two"), (b, "Three")]
    assert read_pairs(tmp_path / name.replace("_", ".")) == read_pairs(tmp_path) == expected


def test_ljspeech(tmp_path):
    table = 'LJ1|"In 1455, he|"In fourteen fifty-five, he\nLJ2|said so."|said so."\n'
    a, b = data_set(tmp_path, ["wavs/LJ1.wav", "wavs/LJ2.wav"], metadata_csv=table)
    assert read_pairs(tmp_path) == [(a, '"In 1455, he'), (b, 'said so."')]
    assert read_pairs(tmp_path / "metadata.csv", target=3)[0] == (a, '"In fourteen fifty-five, he')


def test_a_folder_of_common_voice_stands_for_one_split(tmp_path):
    header = "client_id\tpath\tsentence_id\tsentence\tup_votes\tage\tlocale\n"
    one, two = "f0\ta.wav\t9c\tOne\t2\t\ten\n", "f1\tb.wav\t9d\tTwo\t2\t\ten\n"
    tables = dict(train_tsv=header + one, test_tsv=header + two, validated_tsv=header + one + two)
    a, b = data_set(tmp_path, ["clips/a.wav", "clips/b.wav"], **tables)
    assert read_pairs(tmp_path / "validated.tsv") == [(a, "One"), (b, "Two")]
    with pytest.warns(Notice, match="passed over test.tsv, validated.tsv"):
        assert read_pairs(tmp_path) == [(a, "One")]
    with pytest.warns(Notice, match="passed over train.tsv"):
        assert as_corpus(tmp_path) == [(b, "Two")]


def test_clips_with_a_text_file_each(tmp_path):
    texts = dict(a_txt="One\r\n two\n\n", train_wav_txt="Three")
    a, _, c = data_set(tmp_path, ["a.wav", "b.wav", "train.wav"], **texts)
    for data in ([tmp_path], sorted(tmp_path.iterdir())):
        with pytest.warns(Notice, match=r"no transcript, such as .*b\.txt \(clip 2\)"):
            assert read_pairs(*data) == [(a, "One two"), (c, "Three")]


def test_a_missing_file_is_named_with_its_line(tmp_path):
    (a,) = data_set(tmp_path, ["a.wav"], t_tsv="audio\ttext\na.wav\tOne\nb.wav\tTwo\n")
    with pytest.warns(Notice, match=r"1 with no audio file, such as '.*b\.wav' \(line 3\)"):
        assert read_pairs(tmp_path / "t.tsv") == [(a, "One")]
    a.unlink()
    with pytest.raises(InputError, match=r"no pairs .* such as '.*a\.wav' \(line 2, 3\)"):
        read_pairs(tmp_path / "t.tsv")


def test_what_would_give_wrong_pairs_is_refused(tmp_path):
    parts = json.dumps({"audio": "a.wav", "offset": 1.5, "text": "One"})
    data_set(tmp_path, ["a.wav"], t_jsonl=parts, t_tsv="wav\twho\twhat\na.wav\tAl\tOne\n")
    with pytest.raises(InputError, match="parts of recordings, by its column 'offset'"):
        read_pairs(tmp_path / "t.jsonl")
    with pytest.raises(InputError, match="Say which to read"):
        read_pairs(tmp_path / "t.tsv")
    with pytest.raises(InputError, match="audio files in .*, but texts in"):
        read_pairs([(tmp_path / "a.wav", "One")], [("dog", "Hund")])
    assert read_pairs(tmp_path / "t.tsv", target="what") == [(tmp_path / "a.wav", "One")]


def test_texts_stay_texts(tmp_path):
    table = "path\ttext\ttranslation\na.wav\tdog\tHund\n"
    (a,) = data_set(tmp_path, ["a.wav"], t_tsv=table, x_amr="(d / dog)\n", x_en="dog\n")
    assert read_pairs(tmp_path / "t.tsv") == [("dog", "Hund")]
    assert read_pairs(tmp_path / "t.tsv", source="path", target="translation") == [(a, "Hund")]
    (tmp_path / "cards.csv").write_text("English,German,Sound\ndog,Hund,a.wav\n")
    assert read_pairs(tmp_path / "cards.csv", header=True) == [("dog", "Hund")]
    assert read_pairs(tmp_path / "x.amr", tmp_path / "x.en") == [("(d / dog)", "dog")]
    assert next(read_sources(tmp_path / "t.tsv", source="path"))[0] == "a.wav"
    assert read_pairs([("my_song.mp3", "My Song")]) == [("my_song.mp3", "My Song")]
    assert read_pairs([{"text": "One", "file": str(a)}]) == read_pairs([(a, "One")]) == [(a, "One")]
    with pytest.raises(InputError, match="no audio file, such as 'gone'"):
        read_pairs([(Path("gone"), "One")])


def test_inspect_measures_the_clips(tmp_path):
    table = f"a.wav\tOne\nb.wav\tTwo or so\nc.wav\t{'Three ' * 50}\nd.wav\tFour\n"
    *_, d = data_set(tmp_path, ["a.wav", "b.wav", "c.wav", "d.wav"], t_tsv=table)
    d.write_bytes(d.read_bytes()[:5000])
    report = inspect_corpus(read_pairs(tmp_path))
    assert (report["seconds"], report["lengths"]["source_seconds"]["median"]) == (6, 2)
    assert report["suspicious_ratios"]["causes"][0]["numbers"] == [3]
    assert "d.wav is cut off after 0.2 seconds (line 4)" in "\n".join(report_lines(report))
    assert json.loads(json.dumps(report))["first"]["source"] == str(tmp_path / "a.wav")
