"""Take the screenshots from the real app, on the simulated demo: `python docs/screenshots/make.py`."""

import asyncio
import re
import tempfile
from pathlib import Path

from knowledge import learn
from knowledge.workflows.demo import create_demo
from tui.app.application import ExpertApp

HERE = Path(__file__).parent
SIZE = (132, 40)

# Each screenshot, and the keys that lead to it from the one before.
TOUR = {
    "diagnosis": ["5"],
    "rules": ["3", "d", *"burn", "enter"],
}


async def settle(pilot):
    calm = 0
    while calm < 3:
        await pilot.pause(0.15)
        calm = calm + 1 if pilot.app.jobs.idle else 0


async def tour(folder):
    app = ExpertApp(folder)
    async with app.run_test(size=SIZE) as pilot:
        await settle(pilot)
        for name, keys in TOUR.items():
            for key in keys:
                await pilot.press(key)
                if len(key) > 1 or not app.jobs.idle:
                    await settle(pilot)
            await settle(pilot)
            # The picture should need no font from the network.
            picture = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(simplify=True), flags=re.DOTALL)
            picture = picture.replace("Fira Code,", "Menlo, 'DejaVu Sans Mono', Consolas,")
            (HERE / f"{name}.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        study = create_demo(Path(scratch) / "demo").study
        learn(study, message="Learned from simulated recordings")
        asyncio.run(tour(study.folder))
