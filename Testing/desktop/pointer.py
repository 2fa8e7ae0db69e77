"""Moves the system's real mouse and presses its keys, as told on standard input.

It runs beside Slicer, so it goes on while Slicer waits in a dialog.
"""

import json
import sys
import time

from pynput import keyboard, mouse

PAUSE_SECONDS = 0.03


def main():
    pointer, keys = mouse.Controller(), keyboard.Controller()
    for line in sys.stdin:
        for action, *values in json.loads(line):
            if action == "move":
                pointer.position = tuple(values)
            elif action in ("press", "release"):
                getattr(pointer, action)(mouse.Button[values[0]])
            elif action in ("hold", "let go"):
                keys.touch(keyboard.Key[values[0]], action == "hold")
            elif action == "type":
                keys.type(values[0])
            else:
                *held, last = (keyboard.Key[name] if name[1:] else name for name in values)
                with keys.pressed(*held):
                    keys.tap(last)
            time.sleep(PAUSE_SECONDS)
        print("done", flush=True)


if __name__ == "__main__":
    main()
