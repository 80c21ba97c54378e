"""Build every bundle under this folder again from its CUDA sources, with this machine's NVRTC and for its cards."""

from __future__ import annotations

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from gatec.backends.cuda import nvrtc
from gatec_runtime.bundle import MANIFEST, Bundle, digest, seal, tables
from gatec_runtime.bundle.cuda_program import PROGRAM, cubin_name, load_program
from gatec_runtime.engines.cuda import present_targets
from gatec_runtime.support.guard import guarded


def rebuild(bundle: Bundle, targets: list[str]) -> None:
    def build(source: Path, target: str) -> bytes:
        return nvrtc.compile_source(source.name, bundle.read(source.name).decode(), target).data

    with ThreadPoolExecutor() as pool:
        jobs = {
            cubin_name(source.stem, target): pool.submit(build, source, target)
            for source in bundle.folder.glob("*.cu")
            for target in targets
        }
    files = {name: job.result() for name, job in jobs.items()}
    files[PROGRAM] = tables.dump(replace(load_program(bundle), cuda_major=nvrtc.version()[0]))
    digests = bundle.manifest["files"] | {name: digest(data) for name, data in files.items()}
    manifest = bundle.manifest | {"targets": targets, "files": digests}
    files[MANIFEST] = json.dumps(manifest | {"identity": seal(manifest)}).encode()
    for name, data in files.items():
        (bundle.folder / name).write_bytes(data)


def main() -> int:
    for manifest in sorted(Path().rglob(MANIFEST)):
        rebuild(Bundle(manifest.parent), present_targets())
    print("NVRTC {}.{}".format(*nvrtc.version()))
    return 0


if __name__ == "__main__":
    sys.exit(guarded(main, False))
