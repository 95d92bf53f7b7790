import re
import subprocess

from tests.operations.traffic import batch
from tests.server import PROGRAM


def test_schemathesis_finds_no_server_error(server, tmp_path):
    shop = server.project("Schemathesis")
    shop.send(batch((0, 0)))
    shop.settle()
    options = {
        "--url": server.url,
        "--header": f"Authorization: Bearer {shop.key}",
        "--checks": "not_a_server_error",
        "--phases": "examples,coverage,fuzzing",
        "--max-examples": "15",
        "--seed": "1",
        "--max-redirects": "0",
        "--suppress-health-check": "all",
        "--generation-database": "none",
        # The server would look up, and later call, the addresses that were made up for a channel.
        "--exclude-path-regex": "channel",
    }
    command = [PROGRAM.with_name("schemathesis"), "--no-color", "run", f"{server.url}/api/v1/openapi.json"]
    command += [word for option in options.items() for word in option]
    done = subprocess.run(command, cwd=tmp_path, env=server.env | {"NO_PROXY": "*"}, capture_output=True, text=True)

    assert done.returncode == 0, f"{done.stdout}{done.stderr}{server.log.read_text()[-5000:]}"
    paths = shop.http.get("/api/v1/openapi.json").json()["paths"]
    operations = sum(len(methods) for path, methods in paths.items() if "channel" not in path)
    assert int(re.search(r"Tested: (\d+)", done.stdout)[1]) == operations
