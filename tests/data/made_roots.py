"""Small data roots in OpenOOD's layout, and a loopback server for their archives."""

import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image

from tood_bench.data.dataset import open_dataset
from tood_bench.data.settings import DatasetSettings

CIFAR10_LISTS = {
    "train_cifar10": [(f"cifar10/train/c{c}/{n}.png", c) for c in range(10) for n in range(3)],
    "val_cifar10": [(f"cifar10/test/c{c}/0.png", c) for c in range(10)],
    "test_cifar10": [(f"cifar10/test/c{c}/{n}.png", c) for c in range(10) for n in (1, 2)],
    "val_tin": [(f"tin/val/{n}.jpg", -1) for n in range(2)],
    **{
        f"test_{name}": [(f"{name}/test/{n}.jpg", -1) for n in range(4)]
        for name in ("cifar100", "tin", "mnist", "svhn", "texture", "places365")
    },
}


def noise(seed, width=12, height=10, mode="RGB"):
    pixels = np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)
    return Image.fromarray(pixels).convert(mode)


def encoded(image, kind="JPEG"):
    content = io.BytesIO()
    image.save(content, kind)
    return content.getvalue()


def list_text(lines):
    return "".join(f"{path} {label}\n" for path, label in lines).encode()


def cifar10_files():
    """The content of each file, under its path in the root."""
    files = {f"benchmark_imglist/cifar10/{name}.txt": list_text(lines) for name, lines in CIFAR10_LISTS.items()}
    for seed, (path, _) in enumerate(line for lines in CIFAR10_LISTS.values() for line in lines):
        files[f"images_classic/{path}"] = encoded(noise(seed), "PNG" if path.endswith("png") else "JPEG")
    return files


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def times(root):
    """Changes with any write, which permissions would not show to a superuser."""
    return {path: (path.stat().st_mtime_ns, path.stat().st_ino) for path in (root, *root.rglob("*"))}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def archives(files):
    """As OpenOOD packs them: only the lists have a wrapping folder."""
    members = {}
    for path, content in files.items():
        name, inner = path.split("/", 2)[1:] if path.startswith("images_") else ("benchmark_imglist", path)
        members.setdefault(f"{name}.zip", {})[inner] = content
    return {name: zipped(inside) for name, inside in members.items()}


def opened(name, root, needs_val=False, **settings):
    """A user's own paths start from the root too."""
    return open_dataset(name, DatasetSettings(**settings), root, root, needs_val=needs_val)


class Mirror(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.requests = files, []
        self.cut_once, self.can_resume = {}, True
        self.statuses = []
        """Those of the next answers."""
        self.address = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, wanted = self.path.lstrip("/"), self.headers.get("Range")
        self.server.requests.append((name, wanted))
        if self.server.statuses and (status := self.server.statuses.pop(0)) != 200:
            self.send_error(status)
            return
        if name not in self.server.files:
            self.send_error(404)
            return
        content = self.server.files[name]
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted and self.server.can_resume else 0
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        try:
            self.wfile.write(content[start : self.server.cut_once.pop(name, None)])
        except ConnectionError:  # gdown drops its first request when it resumes.
            return

    def log_message(self, *_):
        pass
