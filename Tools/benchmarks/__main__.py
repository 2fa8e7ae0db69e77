"""Time every feature beside its peer, and print the tables of Docs/benchmarks.md.

python -m Tools.benchmarks [TOPIC...]
"""

import contextlib
import importlib
import os
import subprocess
import sys
from pathlib import Path

TOPICS = sorted({path.stem for path in Path(__file__).parent.glob("[a-z]*.py")} - {"timing"})


def shown(seconds):
    if seconds is None:
        return ""
    return (
        f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{int(seconds < 100)}f} s"
    )


def print_table(topic, data):
    print(f"\n## {topic.replace('_', ' ').capitalize()}\n")
    print("| task | ours | peer | its time | ratio | note |\n|---|--:|---|--:|--:|---|")
    with contextlib.redirect_stdout(sys.stderr):  # What the commands say is not part of the table.
        rows = list(importlib.import_module(f"Tools.benchmarks.{topic}").run(data))
    for row in rows:
        ratio = f"{row.peer_seconds / row.seconds:.1f}x" if row.peer_seconds else ""
        ratio = "under 0.05x" if ratio == "0.0x" else ratio
        cells = (row.task, shown(row.seconds), row.peer, shown(row.peer_seconds), ratio, row.note)
        print(f"| {' | '.join(cells)} |", flush=True)


def main(topics):
    data = Path(os.environ.get("NODULEKIT_TEST_DATA", "")).resolve()
    if not (data / "lidc").is_dir():
        return "the benchmarks need real scans: set NODULEKIT_TEST_DATA (see Docs/contributing.md)"
    if unknown := set(topics) - set(TOPICS):
        return f"there is no topic {', '.join(unknown)}; choose from {', '.join(TOPICS)}"
    if len(topics) == 1:
        return print_table(topics[0], data)
    # One process per topic, so that none inherits another's imports or threads.
    command = [sys.executable, "-m", "Tools.benchmarks"]
    return max(subprocess.run([*command, topic]).returncode for topic in topics or TOPICS)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
