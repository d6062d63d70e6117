#!/usr/bin/python3
"""numpy: linear algebra, transforms, threads and arrays mapped from files."""

import sys
from concurrent.futures import ThreadPoolExecutor

try:
    import numpy as np
except ImportError:
    print("numpy is not installed", file=sys.stderr)
    sys.exit(77)

matrix = np.random.default_rng(1).standard_normal((200, 200))
print(np.allclose(matrix @ np.linalg.inv(matrix), np.eye(200)), f"{np.linalg.norm(matrix, 2):.6f}")
print(np.argmax(np.abs(np.fft.rfft(np.sin(np.arange(4096) * 2 * np.pi / 64)))))
with ThreadPoolExecutor(3) as pool:
    print(list(pool.map(lambda n: int((np.zeros(1 << 20, np.int64) + n).sum()), range(6))))

np.save("array.npy", np.arange(100_000))
mapped = np.load("array.npy", mmap_mode="r+")
mapped[::2] = 0
mapped.flush()
print(np.load("array.npy").sum())
