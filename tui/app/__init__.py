"""The Textual app. It shows what `knowledge` gives it, and holds no logic of its own."""

import gc
import sys
from pathlib import Path


def run(folder: Path | None) -> None:
    """Run the app until the user quits: in a study, or else at Start."""
    from tui.app.application import ExpertApp

    favour_keys()
    ExpertApp(folder).run()


def favour_keys() -> None:
    """Keep the screen alive while workers compute."""
    from threadpoolctl import threadpool_limits

    # NumPy holds the interpreter during a product with a small result, and on busy cores BLAS's own
    # threads make that last half a second.
    threadpool_limits(1, "blas")
    sys.setswitchinterval(0.0005)
    gc.set_threshold(20_000, 20, 100)
    modules = 0

    def spare_the_libraries(phase: str, _: object) -> None:
        """The collector's walk through them takes 0.1 s, and most are loaded only once work needs them."""
        nonlocal modules
        if phase == "stop" and len(sys.modules) > modules:
            modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(spare_the_libraries)
    spare_the_libraries("stop", None)
