"""Other kinds of study than a table of labels."""

from pathlib import Path

import pandas as pd

from features import simulator
from knowledge import Study
from knowledge.workflows import demo
from tests.shop import cycles, make_study
from tests.tui.app.driving import SMALL, in_the_app, sitting


async def give_role(user, column, role):
    """A click on the row under the cursor chooses it, and one on another row only goes there."""
    await user.click(f"  {column}  ")
    if f"What is {column}?" not in user.screen:
        await user.press("enter")
    await user.enter(role)


@in_the_app
async def test_a_study_of_recordings_with_a_decision_cut_at_a_limit():
    made = simulator.simulate(Path("logged"), cycles=8)
    limit = round(float(made.truth.Ra.median()), 4)
    rates = " ".join(f"{name}={rate}" for name, (rate, _, _) in simulator.SENSORS.items())
    async with sitting(size=SMALL) as user:
        await user.press("n")
        await user.enter(made.recordings)
        user.sees("sheet.csv")
        await user.press("enter")
        user.sees("Layout")
        await user.type(rates)
        await user.click("OK")
        user.sees("Channels: ", "(signal, ")
        await give_role(user, "Qw", "setting")
        await user.press("end")
        await give_role(user, "Ra", "judge by")
        for typed in ("finish", "rough, fine", limit):
            await user.enter(typed)
        await user.click("OK")
        await user.press("enter")
        user.sees("finish · ■ rough  ✓ fine")
        await user.hit("ctrl+s")
        await user.press("enter", "1")
        user.sees("simulated-0-0001 · Fn", " 1/")
        assert sum("⠀" < character <= "⣿" for character in user.screen) > 60
        await user.press("V")
        user.sees(" 2/")
        await user.press("ctrl+e")
        await give_role(user, "q", "setting")
        await user.press("ctrl+s", "enter")
    settings = Study("recordings-study").settings()
    assert settings.decisions["finish"].limits == (limit,)
    assert settings.inputs["Qw"].role == settings.inputs["q"].role == "setting"


@in_the_app
async def test_several_columns_get_a_role_and_inputs_that_give_the_answer_away_are_caught():
    frame = cycles(36).drop(columns=["diameter", "Fn"])
    code = frame.burn.map({"severe": 3, "slight": 2, "none": 1})
    frame.assign(code=code, depth=code + frame.vib, set_a=frame.vib * 2, set_b=frame.vib * 3).to_csv(
        "line.csv", index=False
    )
    async with sitting(size=SMALL) as user:
        await user.press("n", "down", "enter", "slash")
        await user.enter("set_")
        await user.press("asterisk", "enter")
        user.sees("What are these 2 columns?")
        await user.enter("ignore")
        await user.press("escape")
        await give_role(user, "wheel", "life")
        await user.press("ctrl+s", "enter")
        user.sees("Is depth known when a cycle is judged?")
        await user.press("enter")  # The safe answer has the focus.
        user.is_told("code is left out: it restates burn")
    settings = Study("line-study").settings()
    assert list(settings.inputs) == ["vib", "coolant"] and settings.data.life == "wheel"
    assert settings.decisions["burn"].classes == ("severe", "slight", "none")


@in_the_app
async def test_no_class_order_is_assumed():
    cycles(12).replace({"severe": "blue", "slight": "straw"}).to_csv("line.csv", index=False)
    async with sitting(size=SMALL) as user:
        await user.press("n", "down", "enter")
        await give_role(user, "burn", "judge")
        await user.click("OK")
        user.sees("Put the classes in order first")
        await user.click("They have no order")
        await user.press("enter", "escape")
        user.sees("The roles that you gave are lost")
        await user.press("escape", "ctrl+s", "enter")
    assert not Study("line-study").settings().decisions["burn"].ordered


@in_the_app
async def test_a_study_that_only_predicts_has_no_attributes_to_choose(tmp_path):
    study = make_study(tmp_path, cycles(30), target=True, decisions={}, roles={"burn": "ignored"})
    async with sitting(study.folder, SMALL) as user:
        user.sees("30 cycles", "diameter")
        await user.press("2")
        user.sees("no column to judge")
        await user.press("5", "o")
        await user.enter("cycles.csv")
        user.reads("●", "┃", "chance outside")


@in_the_app
async def test_on_day_one_good_cycles_give_a_page_on_which_the_expert_writes_a_limit():
    cycles(150).drop(columns=["burn", "diameter", "wheel"]).to_csv("good.csv", index=False)
    Path("today.csv").write_text("cycle,Fn,vib,coolant\nhard,190,0.3,oil\nloud,120,2.5,oil\n")
    async with sitting(size=SMALL) as user:
        await user.press("n")
        await user.enter("good.csv")
        await user.press("ctrl+s", "enter", "enter")
        user.sees("rules for cycle", "unusual")
        user.reads("No escape rate", "Good parts held back")
        await user.press("w")
        user.is_told("that role in Setup")
        await user.press("i")
        await user.type("900")
        user.sees("▲ check")
        await user.press("escape", "n")
        await user.enter('Fn >= 185 THEN cycle is bad DO "Dress the wheel"')
        await user.press("ctrl+s", "enter", "5", "o")
        await user.enter("today.csv")
        user.sees("■ stop   hard", "▲ check  loud", "Do: Dress the wheel")


@in_the_app
async def test_a_workbook_with_two_tables_asks_which():
    with pd.ExcelWriter("line.xlsx") as book:
        cycles(30).to_excel(book, sheet_name="March", index=False)
        cycles(40).to_excel(book, sheet_name="April", index=False)
    async with sitting(size=SMALL) as user:
        await user.press("n", "down", "enter")
        user.sees("How to read line.xlsx", "has tables on the worksheets", "Code page")
        await user.type("March")
        await user.click("OK")
        user.sees("30 cycles")
        await user.press("h")
        await user.enter("April")
        await user.enter(";")
        await user.click("OK")
        user.sees("`decimal`")
        await user.press("escape", "h")
        await user.type("April")
        await user.click("OK")
        user.sees("40 cycles")
        await give_role(user, "diameter", "predict")
        await user.press("enter", "enter", "ctrl+s", "enter")
    assert Study("line-study").settings().data.worksheet == "April"


@in_the_app
async def test_the_demo_opens_on_its_fresh_cycles(monkeypatch):
    monkeypatch.setattr(demo, "_LEARNING_CYCLES", 30)
    monkeypatch.setattr(demo, "_FRESH_CYCLES", 3)
    async with sitting() as user:
        await user.press("D")
        user.sees("demo · simulated · version 1 · 30 cycles", "3 cycles, worst first", "simulated-1-0003")


@in_the_app
async def test_a_likely_decision_of_unknown_order_is_asked_about():
    frame = cycles(30).replace({"severe": "C", "slight": "B", "none": "A"})
    frame.rename(columns={"burn": "grade"}).drop(columns="Fn").to_csv("line.csv", index=False)
    async with sitting(size=SMALL) as user:
        await user.press("n", "down", "enter")
        user.sees("The classes of grade", "on the worst class")
        await user.press("end", "enter", "end", "enter", "enter")
        user.sees("■ C  ▲ B  ✓ A")


@in_the_app
async def test_a_long_log_is_read_as_recordings_with_the_sheet_beside_it():
    sheet = pd.DataFrame({"cycle": range(1, 9), "result": ["ok", "nok"] * 4})
    sheet.to_csv("sheet.csv", index=False)
    log = sheet[["cycle"]].merge(pd.DataFrame({"torque": range(40)}), how="cross")
    log.assign(torque=log.torque * log.cycle).to_csv("log.csv", index=False)
    async with sitting(size=SMALL) as user:
        await user.press("n")
        await user.enter("log.csv")
        user.sees("Which sheet", "sheet.csv")
        await user.press("enter")
        await user.type("100")
        await user.click("OK")
        user.sees("8 cycles", "■ nok  ✓ ok")
