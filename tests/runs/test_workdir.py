import pytest

from jaxspec.errors import InputError
from jaxspec.runs.atomic import atomic_path
from jaxspec.runs.records import read_record
from jaxspec.runs.workdir import claim_workdir

RUN = {
    "command": "train",
    "config": {"log": 1, "model": {"sizes": (3, 4)}},
    "data": {"a": "1", "b": "2"},
    "free_keys": ["log"],
    "outputs": ["result"],
    "overwrite": False,
}


def claim(path, **changes):
    with claim_workdir(path, **(RUN | changes)):
        pass


@pytest.fixture
def used(tmp_path):
    claim(tmp_path)
    (tmp_path / "result").write_text("ours")
    (tmp_path / "notes").write_text("the user's")
    return tmp_path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"config": {"log": 1, "model": {"sizes": (3, 5)}}},
            r"model.sizes was \[3, 4\] and is now",
        ),
        ({"data": {"a": "9", "c": "3"}}, "a differs, b is gone, c is new"),
        ({"command": "grid", "overwrite": True}, "holds a train run"),
    ],
)
def test_another_run_is_refused_by_name(used, changes, message):
    with pytest.raises(InputError, match=message):
        claim(used, **changes)
    claim(used, config=RUN["config"] | {"log": 5})
    assert (used / "result").read_text() == "ours"


def test_overwrite_deletes_only_the_runs_outputs(used):
    claim(used, data={}, overwrite=True)
    assert not (used / "result").exists()
    assert (used / "notes").exists()


def test_a_strangers_files_are_never_overwritten(tmp_path):
    (tmp_path / "result").write_text("the user's")
    with pytest.raises(InputError, match="not from a jaxspec run"):
        claim(tmp_path, overwrite=True)


def test_two_runs_cannot_share_a_workdir(tmp_path):
    with claim_workdir(tmp_path, **RUN), pytest.raises(InputError, match="another run"):
        claim(tmp_path)


def test_only_the_other_shards_of_a_run_may_join_it(tmp_path):
    with (
        claim_workdir(tmp_path, **RUN, shard=(0, 2)),
        atomic_path(tmp_path / "result/a") as temporary,
    ):
        temporary.write_text("being written")
        claim(tmp_path, shard=(1, 2))
        assert temporary.exists()
        for shard in [(0, 2), (1, 3), (0, 1)]:
            with pytest.raises(InputError, match="another run"):
                claim(tmp_path, shard=shard)
    temporary.write_text("left by a kill")
    claim(tmp_path, shard=(1, 3))
    assert not temporary.exists()


@pytest.mark.parametrize(
    ("text", "cure"), [('{"format_version": 99}', "upgrade"), ("{", "damaged")]
)
def test_unreadable_records(tmp_path, text, cure):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match=cure):
        read_record(tmp_path / "run.json")


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    def fail():
        with atomic_path(tmp_path / "file") as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_run_is_not_extended_under_a_running_shard(tmp_path):
    seen = []
    larger = {"data": RUN["data"] | {"c": "3"}, "check_growth": lambda *runs: seen.append(runs)}
    with (
        claim_workdir(tmp_path, **RUN, shard=(0, 2)),
        pytest.raises(InputError, match="c is new; another of its shards is running"),
    ):
        claim(tmp_path, shard=(1, 2), **larger)
    claim(tmp_path, shard=(1, 2), **larger)
    [(saved, wanted)] = seen
    assert (saved["data"], wanted["data"]) == (RUN["data"], larger["data"])
