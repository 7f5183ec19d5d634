from turnproof.transcripts.finding import find


def test_an_agents_lock_files_are_not_listed_but_a_hidden_session_is(tmp_path):
    for name in (".lock", "notes.txt", ".hidden.jsonl"):
        (tmp_path / name).touch()
    found = find([tmp_path])
    assert [path.name for path in found.left_out] == ["notes.txt"]
    assert [path.name for path in found.unreadable] == [".hidden.jsonl"]
