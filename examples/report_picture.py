"""Make the manual's pictures of reports in the folder named on the command line. Needs Chromium."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

CHROMIUM = [
    *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
PICTURES = {
    "report.png": (["cluster", "iris.csv", "-c", "3"], 852),
    "hierarchy-report.png": (["hierarchy", "iris.csv"], 806),
}
WIDTH = 1120

with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)

    def run(*command):
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)

    run(sys.executable, Path(__file__).resolve().with_name("write_iris.py"), "iris.csv")
    for file, (arguments, height) in PICTURES.items():
        run(sys.executable, "-m", "sfumato", *arguments, "-o", "out", "--force")
        window = f"--window-size={WIDTH},{height + 200}", "--hide-scrollbars"
        page = (scratch / "out/report.html").as_uri()
        run(*CHROMIUM, f"--user-data-dir={scratch / 'profile'}", *window, "--screenshot", page)
        picture = Image.open(scratch / "screenshot.png").convert("RGB").crop((0, 0, WIDTH, height))
        small = picture.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
        small.save(Path(sys.argv[1]) / file, optimize=True)
