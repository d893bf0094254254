from dataclasses import replace

import pytest
from data.made_roots import CIFAR10_LISTS, Mirror, archives, cifar10_files, write

from tood_bench.cli import main
from tood_bench.data.benchmarks import OPENOOD
from tood_bench.data.download import transfer


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOD_BENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def files():
    return cifar10_files()


@pytest.fixture
def root(tmp_path, files):
    return write(tmp_path / "root", files)


@pytest.fixture
def small_official_lists(monkeypatch):
    """Makes the small root a whole CIFAR-10 for the data commands."""
    usual = OPENOOD["cifar10"]
    lengths = {
        role: {
            name: len(CIFAR10_LISTS[usual.list_file(name).split("/")[-1].removesuffix(".txt")])
            for name in getattr(usual, role)
        }
        for role in ("splits", "near", "far", "others")
    }
    monkeypatch.setitem(OPENOOD, "cifar10", replace(usual, **lengths))


@pytest.fixture
def mirror(files, monkeypatch):
    monkeypatch.setattr(transfer, "RETRIES", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Mirror(archives(files)) as server:
        yield server
        server.shutdown()


@pytest.fixture
def command(capsys):
    """Runs the command line, and gives its status and all that it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(each) for each in arguments])
        printed = capsys.readouterr()
        return ended.value.code, printed.out + printed.err

    return run
