import warnings

import pytest

from keras_seq2seq.errors import Notice
from keras_seq2seq.pretrained.checkpoint import Checkpoint, origin_of
from keras_seq2seq.runtime.provenance import Imported
from tests.mock_hub import COMMIT


def test_a_branch_is_resolved_and_a_non_commercial_licence_is_announced(hub):
    (folder := hub.root / "owner" / "big-model").mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    (folder / "README.md").write_text('---\nlanguage:\n- no\nlicense: "cc-by-nc-4.0"\n---\n# Hi')
    checkpoint = Checkpoint("owner/big-model", "v1")
    in_the_cache = str(checkpoint.path("config.json").parent)
    for each in checkpoint, Checkpoint(in_the_cache, None):
        with pytest.warns(Notice, match="owner/big-model .* cc-by-nc-4.0, which is non-commercial"):
            assert origin_of(each) == Imported("owner/big-model", COMMIT, "cc-by-nc-4.0")


@pytest.mark.parametrize(
    ("card", "license", "notices"),
    [
        (b"\xef\xbb\xbf---\r\nlicense: apache-2.0 # free\r\n---\r\n\xff", "apache-2.0", 0),
        (b"---\nlicense:\n- mit\n- cc-by-4.0\n---", "mit, cc-by-4.0", 0),
        (b"---\nlicense: other\nlicense_name: bouncy\n---", "bouncy", 0),
        (b"# Title\nlicense: mit", None, 0),
        (b"---\nlicense: [mit\n---", None, 1),
        (None, None, 0),
    ],
)
def test_a_folder_gives_its_own_name_and_its_card_s_licence(tmp_path, card, license, notices):
    (tmp_path / "config.json").write_text("{}")
    if card:
        (tmp_path / "README.md").write_bytes(card)
    with warnings.catch_warnings(record=True, action="always") as said:
        assert origin_of(Checkpoint(str(tmp_path), None)) == Imported(tmp_path.name, None, license)
    assert len(said) == notices
