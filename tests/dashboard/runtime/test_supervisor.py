import signal

import psutil
import pytest

from tests.operations.services import is_gone, is_listening, kill
from tests.operations.traffic import Load, expected, figures
from tests.server import Server, wait_for


@pytest.fixture(scope="module")
def own():
    server = Server("--workers", "1")
    server.env["TOOLVITALS_DATA_DIR"] = str(server.folder / "my data" / "100% café")
    # Ours must not be shadowed by a file in the folder where the command is typed.
    (server.folder / "dashboard.py").write_text("raise SystemExit('shadowed')")
    with server:
        yield server


def test_the_parts_are_forks_of_the_supervisor_and_a_killed_web_process_is_replaced(own):
    """Also pins granian's private `_spawn_method`."""
    [process] = own.part("web").children()
    kill([process])
    wait_for(own.is_healthy)

    [replacement] = own.part("web").children()
    assert replacement.cmdline() == psutil.Process(own.process.pid).cmdline()


@pytest.mark.parametrize("name", ["web", "worker", "beat", "postgres"])
def test_a_part_killed_under_load_is_started_again_and_the_figures_stay_exact(own, name):
    shop = own.project(name)
    with Load(shop, shop) as load:
        shop.read("status")
        dead = own.part(name)
        children = dead.children(recursive=True)
        kill([dead])
        wait_for(lambda: own.part(name) not in (None, dead))
        load.progress()
    wait_for(own.is_healthy)

    assert figures(shop) == expected(*load.sent)
    assert set(load.refusals) <= {(503, True)}
    assert all(map(is_gone, children))


def test_the_next_start_recovers_from_a_kill_of_everything(own):
    shop = own.project("All")
    with Load(shop, shop) as load:
        kill([psutil.Process(own.process.pid), *own.family()])
        own.process.wait()
        own.start()
        load.progress()
    assert figures(shop) == expected(*load.sent)


def test_a_killed_supervisor_takes_its_parts_along_and_the_next_start_replaces_its_postgres(own):
    shop = own.project("Supervisor")
    with Load(shop) as load:
        postgres = own.part("postgres")
        parts = set(own.family()) - {postgres, *postgres.children()}
        own.process.kill()
        own.process.wait()
        try:
            wait_for(lambda: all(map(is_gone, parts)))
        finally:
            own.start()
        load.progress()
    assert is_gone(postgres)
    assert figures(shop) == expected(*load.sent)


def test_ctrl_c_leaves_nothing_running_and_says_nothing(own):
    family, said = own.family(), own.log.read_text()
    own.process.send_signal(signal.SIGINT)

    assert own.process.wait() == 0
    wait_for(lambda: all(map(is_gone, family)), 5)
    assert not is_listening(own.port)
    assert not (own.data / "postgres" / "postmaster.pid").exists()
    assert "Traceback" not in own.log.read_text().removeprefix(said)
