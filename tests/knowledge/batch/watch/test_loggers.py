"""Each cycle counts once, in its order, whatever the logger does to its files."""

import gzip
import json
import os
import random
import shutil
import time
import zipfile
from datetime import datetime, timedelta

import pandas as pd
import pytest

from knowledge.batch import diagnose_files
from tests.knowledge.batch.line import NotingAlarm, logged, read, record
from tests.knowledge.lives.wheels import OUTCOMES, make_study, wheels

HEADER = "cycle,Fn,vib,coolant,burn\n"


def rows(numbers, severe=(), ids=True):
    return "".join(
        f"{f'{n:4}' if ids else ''},{(170 if n in severe else 90) + n / 100:.2f},0.{200 + n},oil,\n"
        for n in numbers
    )


@pytest.fixture
def halts():
    return NotingAlarm()


@pytest.fixture(scope="module")
def dated_study(tmp_path_factory, a_small_predictor):
    past = wheels(10, seed=0).drop(columns="size")
    past["minute"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(past.minute, unit="min")
    return make_study(tmp_path_factory.mktemp("dated"), past, targets={})


@pytest.mark.parametrize("ids", [True, False])
def test_a_circular_log_gives_each_cycle_once_and_in_order(follow, folder, ids):
    ring = folder / "ring.csv"

    def script():
        for slots in (range(200), [*range(190), *range(390, 395), *range(195, 200)]):
            ring.write_text(HEADER + rows(slots, ids=ids))
            yield 1

    assert len(follow(script())) == 205
    ring.write_text(HEADER + rows([400, 401, *range(2, 190), *range(390, 400)], severe=[401], ids=ids))
    assert follow()[-1].endswith("stop")
    forces = [
        json.loads(line)["inputs"]["Fn"] for line in (folder / "verdicts.jsonl").read_text().splitlines()
    ]
    assert forces[200:] == [round(90 + n / 100, 2) for n in range(390, 401)] + [174.01]


@pytest.mark.parametrize("ids", [True, False])
def test_a_log_that_is_renamed_zipped_copied_or_filled_in_gets_no_further_line(follow, folder, halts, ids):
    log = folder / "log.csv"

    def script():
        log.write_text(HEADER + rows(range(5), severe=[3], ids=ids))
        yield 1
        pd.read_csv(log).assign(burn="none", remark="etched").to_csv(log, sep=";", decimal=",", index=False)
        yield 1
        old = log.rename(folder / "old.csv")
        yield 1
        shutil.copyfile(old, folder / "old - Copy.csv")
        (folder / "old.csv.gz").write_bytes(gzip.compress(old.read_bytes()))
        with zipfile.ZipFile(folder / "old.zip", "w") as archive:
            archive.write(old, "old.csv")
        old.unlink()
        yield 12

    assert len(follow(script(), alarm=halts)) == len(follow(alarm=halts)) == 5
    assert len(halts.sounded) == 1


def test_a_recording_that_is_moved_renamed_or_zipped_is_known_and_its_twin_is_not(watch, folder):
    def script():
        record(folder, [90, 175, 90])
        yield 1
        (folder / "done").mkdir()
        shutil.copyfile(folder / "p1.csv", folder / "done" / "p1.csv")
        (folder / "p2.csv").rename(folder / "p2-scrap.csv")
        (folder / "p3.csv.gz").write_bytes(gzip.compress((folder / "p3.csv").read_bytes()))
        shutil.copyfile(folder / "p3.csv", folder / "p4.csv")
        yield 12

    assert [line.split()[0] for line in watch(script())] == ["p1", "p2", "p3", "p4"]


@pytest.mark.parametrize("id_of", [lambda n: n, lambda n: ""])
def test_few_distinct_values_and_ids_that_restart_hide_no_cycle(follow, folder, id_of):
    def script():
        for day, name in enumerate(["a.csv", "b.csv", "log.csv", "log.csv"]):
            forces = random.Random(day).choices(range(90, 100), k=60)
            (folder / name).write_text(
                HEADER + "".join(f"{id_of(n)},{x},0.2,oil,\n" for n, x in enumerate(forces))
            )
            yield 1

    assert len(follow(script())) == len(follow()) == 240
    assert "replaces" not in (folder / "verdicts.jsonl").read_text()


def test_a_corrected_row_replaces_its_line(follow, folder):
    def script():
        for severe in ([4], []):
            (folder / "log.csv").write_text(HEADER + rows(range(5), severe))
            yield 1

    assert follow(script())[-2:] == ["4 stop", "4 ok"]
    *_, first, second = map(json.loads, (folder / "verdicts.jsonl").read_text().splitlines())
    assert second["replaces"] == first["digest"]


def test_each_row_may_take_the_place_of_an_end_marker(follow, folder):
    def script():
        for count in range(5):
            (folder / "log.csv").write_text(HEADER + rows(range(count), severe=[2]) + "//END\n")
            yield 0.1
        yield 11

    assert follow(script()) == ["0 ok", "1 ok", "2 stop", "3 ok"]


def test_files_are_taken_by_the_dates_in_their_names(follow, folder, table_study, run):
    for number, name in enumerate(["31.01.2026", "01.02.2026", "02.02.2026"]):
        (folder / f"{name}.csv").write_text(HEADER + rows([number]))
    assert read(run("diagnose", table_study.folder, folder).out).cycle.tolist() == ["0", "1", "2"]
    assert follow() == ["0 ok", "1 ok", "2 ok"]


def test_a_backlog_gets_verdicts_and_no_halt(follow, folder, halts):
    (folder / "2020.csv").write_text(HEADER + rows(range(3), severe=[1]))
    os.utime(folder / "2020.csv", (1.6e9, 1.6e9))
    assert follow(alarm=halts)[1] == "1 stop" and not halts.sounded
    (folder / "today.csv").write_text(HEADER + rows([7], severe=[7]))
    follow(alarm=halts)
    assert [line["cycle"] for line in halts.sounded] == ["7"]


def test_a_stop_that_began_in_the_backlog_halts_at_the_first_present_cycle(watch, folder, dated_study, halts):
    life = wheels(1, seed=1).drop(columns=OUTCOMES)
    life["minute"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(life.minute, unit="min")
    life[:-2].to_csv(folder / "log.csv", index=False)
    assert watch(study=dated_study, settings=None, alarm=halts)[-1].endswith("stop") and not halts.sounded
    life.to_csv(folder / "log.csv", index=False)
    watch(study=dated_study, settings=None, alarm=halts)
    assert [line["cycle"] for line in halts.sounded] == [life.part.iloc[-2]]


class Logger:
    """Writes the cycles of some wheels to a log, and does to it what loggers and people do."""

    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.cycles = iter(wheels(6, seed).itertuples())
        self.written, self.slots, self.ring_at = [], [], None
        self.clock, self.part, self.rotations = datetime.now().replace(microsecond=0), 0, 0

    def step(self):
        self.random.choice(
            [self.write] * 5 + [self.rotate, self.zip, self.wrap, self.restart_ids, self.step_clock]
        )()

    def write(self):
        for _ in range(self.random.randint(1, 5)):
            if self.ring_at is not None and len(self.written) - self.judged() >= len(self.slots) - 1:
                return  # nobody can judge what was overwritten unread
            cycle, self.part = next(self.cycles), self.part + 1
            self.clock += timedelta(seconds=20)
            self.written.append(
                row := f"{self.part:4},{self.clock},{cycle.wheel},{cycle.Fn:8.3f},{cycle.vib:.3f}\n"
            )
            if self.ring_at is None:
                self.slots.append(row)
            else:
                self.slots[self.ring_at], self.ring_at = row, (self.ring_at + 1) % len(self.slots)
            (self.folder / "log.csv").write_text(self.text(self.slots))
            os.utime(
                self.folder / "log.csv", (time.time() + 90 * len(self.written),) * 2
            )  # as if in real time

    def judged(self):
        """How many cycles a restart would find in the log."""
        lines = (self.folder / "verdicts.jsonl").read_text().split("\n")[:-1]
        return max((at for at, line in enumerate(lines, 1) if json.loads(line)["remembered"]), default=0)

    @staticmethod
    def text(rows):
        return "part,minute,wheel,Fn,vib\n" + "".join(rows)

    def rotate(self):
        if self.slots:
            self.rotations += 1
            (self.folder / "log.csv").rename(self.folder / f"log.{self.rotations}.csv")
            self.slots, self.ring_at = [], None

    def zip(self):
        for path in self.folder.glob("log.*.csv"):
            path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes()))
            shutil.copystat(path, path.with_suffix(".csv.gz"))
            path.unlink()

    def wrap(self):
        if self.ring_at is None and len(self.slots) > 4:
            self.ring_at = 0

    def restart_ids(self):
        self.part = 0

    def step_clock(self):
        self.clock += timedelta(minutes=self.random.choice([-60, -7, 60]), seconds=1)


@pytest.mark.parametrize("seed", range(3, 3 + int(os.environ.get("DRSA_TEST_SEEDS", 4))))
def test_whatever_the_logger_does_each_cycle_has_the_batchs_line(
    watch, folder, tmp_path, dated_study, halts, seed
):
    logger, log = Logger(folder, seed), folder / "verdicts.jsonl"

    def while_watching(steps):
        yield 1
        for _ in range(steps):
            logger.step()
            yield 1

    for steps in (6, 3, 6, 3, 6, 3, 0):
        watch(while_watching(steps), dated_study, settings=None, alarm=halts)
        if steps:
            # A kill may come in the middle of the last write, and the logger goes on meanwhile.
            if logger.random.random() < 0.5:
                log.write_bytes(log.read_bytes()[: -logger.random.randint(2, 200)])
            for _ in range(3):
                logger.step()
    (tmp_path / "all.csv").write_text(logger.text(logger.written))
    batch = pd.concat(chunk.rows for chunk in diagnose_files(dated_study.model(), [tmp_path / "all.csv"]))
    fields = ["cycle", "verdict", "reason", "age", "notice"]
    assert logged(folder, fields) == [
        " ".join(map(str, row)).replace("nan", "None") for row in batch[fields].values
    ]
    stopped = set(batch.life[batch.verdict == "stop"])
    assert {line["life"] for line in halts.sounded} == stopped != set()
