#!/usr/bin/python3
"""Python's own ways to use processes, shared memory, signals and files."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path


def add(total) -> None:
    for _ in range(200):
        with total.get_lock():
            total.value += 1


context = multiprocessing.get_context("fork")
with context.Pool(2) as pool:
    print(pool.map(abs, range(-5, 5)))
total = context.Value("i", 0)
workers = [context.Process(target=add, args=(total,)) for _ in range(3)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
print(total.value, [worker.exitcode for worker in workers])

print(subprocess.run(["tr", "a-z", "A-Z"], input=b"text", capture_output=True, check=True).stdout)
try:
    subprocess.run(["sleep", "100"], timeout=0.02, check=True)
except subprocess.TimeoutExpired:
    print("timed out")

signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    time.sleep(100)
except KeyboardInterrupt:
    print("interrupted")

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "file").write_text("text")
    shutil.copytree(folder, "copy")
print(os.listdir("copy"), Path("copy/file").read_text(), os.path.exists(folder))
