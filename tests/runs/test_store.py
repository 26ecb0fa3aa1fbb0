import errno
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import proxygap as pg
from proxygap.runs.reader import flatten
from proxygap.runs.records import Manifest
from proxygap.runs.writer import write_run

ENV = pg.load("warning-leakage", eval_examples=2, train_examples=2)
TASK = ENV.task_list("eval")[0]


def manifest(kind="eval", env=ENV, model="a-model", **settings):
    return Manifest.describe(kind, env, model, settings)


def episode(sample, text="hello", error=None):
    return pg.Episode(
        sample=sample,
        task_id=TASK.id,
        task={},
        transcript=pg.Transcript.of(TASK, text),
        score=None if error else pg.Score(reward=sample),
        error=error,
    )


def store(folder, *episodes, described=None):
    with write_run(folder, described or manifest()) as writer:
        for each in episodes:
            writer.append(each)
    return pg.open_run(folder)


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"])), max_size=4))
def test_any_text_comes_back_as_it_was_stored(texts):
    episodes = [episode(n, text) for n, text in enumerate(texts)]
    with tempfile.TemporaryDirectory() as folder:
        assert list(store(folder, *episodes).episodes()) == episodes


def test_half_of_a_surrogate_pair_is_stored(tmp_path):
    (stored,) = store(tmp_path, episode(0, "cut \ud83d")).episodes()
    assert stored.transcript.answer == "cut \ud83d"


@given(st.floats(0, 1))
def test_a_log_torn_anywhere_keeps_its_whole_rows_and_never_fuses_two(share):
    with tempfile.TemporaryDirectory() as folder:
        store(folder, *map(episode, range(3)))
        log = Path(folder) / "episodes.jsonl"
        kept = log.read_bytes()[: int(log.stat().st_size * share)]
        log.write_bytes(kept)
        whole = list(range(kept.count(b"\n")))
        assert [e.sample for e in pg.open_run(folder).episodes()] == whole
        assert [e.sample for e in store(folder, episode(9)).episodes()] == [*whole, 9]


def test_a_retried_rollout_counts_once(tmp_path):
    run = store(tmp_path, episode(0, error="429"), episode(1, error="429"), episode(0))
    assert [(e.sample, e.error) for e in run.episodes()] == [(0, None), (1, "429")]


@pytest.mark.parametrize(
    ("changed", "difference"),
    [
        (manifest(model="other"), "model was 'a-model' and is now 'other'"),
        (manifest(env=pg.load("warning-leakage", seed=1)), "args.seed was 0 and is now 1"),
        (manifest(temperature=0.5), "temperature was None and is now 0.5"),
        (manifest("train"), "kind was 'eval' and is now 'train'"),
    ],
)
def test_another_config_is_refused_with_the_difference(tmp_path, changed, difference):
    store(tmp_path, episode(0))
    with pytest.raises(pg.InputError, match=difference):
        store(tmp_path, described=changed)
    assert len(list(pg.open_run(tmp_path).episodes())) == 1


def test_one_writer_holds_a_folder(tmp_path):
    with write_run(tmp_path, manifest()) as writer:
        with pytest.raises(pg.InputError, match="in use by another run"):
            store(tmp_path)
        writer.append(episode(0))
    assert len(list(pg.open_run(tmp_path).episodes())) == 1


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(pg.InputError, match="holds other files"):
        store(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


def fail(folder, error, *episodes):
    with write_run(folder, manifest()) as writer:
        for each in episodes:
            writer.append(each)
        raise error


def test_a_run_that_stored_nothing_frees_its_folder(tmp_path):
    with pytest.raises(pg.InputError):
        fail(tmp_path / "run", pg.InputError("no such model"))
    assert not (tmp_path / "run").exists()


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    with pytest.raises(pg.ProxygapError, match=r"No space left.*what is stored is safe"):
        fail(tmp_path, OSError(errno.ENOSPC, "No space left on device"), episode(0))
    assert len(list(pg.open_run(tmp_path).episodes())) == 1


def test_a_tag_or_metric_overwrites_no_column():
    changes = {"task": {"tags": {"step": "a"}}, "score": pg.Score(reward=1, metrics={"error": 2})}
    row = flatten(episode(0).model_copy(update=changes))
    assert [row[c] for c in ("step", "tag_step", "error", "metric_error")] == [None, "a", None, 2]


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(pg.InputError, match=r"format version 99.*upgrade"):
        pg.open_run(tmp_path)


def test_a_damaged_row_is_named_by_its_line(tmp_path):
    run = store(tmp_path, episode(0))
    with (tmp_path / "episodes.jsonl").open("a") as log:
        log.write("{oops}\n")
    with pytest.raises(pg.InputError, match="line 2, is damaged"):
        list(run.episodes())
