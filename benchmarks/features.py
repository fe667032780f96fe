"""What practitioners do with a study, from Python and over HTTP, at usual size and ten times that.

The figures are CPU time, of client and server together, with the code compiled.
"""

import http.client
import json
import logging
import socket
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import uvicorn

import manyarms as ma
from benchmarks.timing import print_header, print_row, settle
from manyarms import continuous, dueling, linear
from manyarms.service.app import application
from manyarms.service.hosting import host_all

TOKEN, PAIRS = "the-token-of-this-benchmark", 20
VARIANTS = [f"variant {letter}" for letter in "ABCDEF"]


def clicks(rng, scale):
    arms = rng.integers(len(VARIANTS), size=round(10_000 * scale))
    table = {
        "arm": np.take(VARIANTS, arms),
        "value": 1 * (rng.random(len(arms)) < 0.05 + arms / 200),
    }
    table |= {
        "probability": 1 / len(VARIANTS),
        "country": rng.choice(["de", "jp", "br"], len(arms)),
    }
    return linear.Arms(names=VARIANTS), pd.DataFrame(table)


def offers(rng, scale):
    table = clicks(rng, scale / 2)[1]
    table["age"], table["spend"] = rng.integers(18, 80, len(table)), rng.lognormal(size=len(table))
    table.loc[
        (table["arm"] == VARIANTS[0]) & (400 * rng.random(len(table)) < table["age"]), "value"
    ] = 1
    return linear.ContextArms(VARIANTS, ["age", "spend"], ["country"]), table


def trials(rng, scale):
    table = pd.DataFrame(rng.random((round(100 * scale), 4)), columns=list("wxyz"))
    table["value"] = rng.normal(np.sin(5 * table["w"]) - (table["x"] - table["y"]) ** 2, 0.1)
    return continuous.Box(dict.fromkeys("wxyz", (0, 1))), table


def outputs(rng, scale):
    inputs, votes = [f"question {k}" for k in range(round(200 * scale))], round(1_000 * scale)
    first = rng.integers(6, size=votes)
    second = (first + rng.integers(1, 6, size=votes)) % 6
    table = {"first": np.take(VARIANTS, first), "second": np.take(VARIANTS, second)}
    table |= {"value": 1 * (rng.logistic(size=votes) < (first - second) / 5)}
    texts = {name: {each: f"{name} on {each}. " * 20 for each in inputs} for name in VARIANTS}
    return dueling.Items(texts), pd.DataFrame(table | {"input": rng.choice(inputs, votes)})


STUDIES = {
    "10,000 clicks": clicks,
    "5,000 offers in context": offers,
    "100 trials on a box": trials,
    "1,000 votes on 200 inputs": outputs,
}


def some_context(space):
    return {"age": 40, "spend": 1.5, "country": "jp"} if hasattr(space, "context") else None


def from_python(study, folder, scale):
    """Each step follows the one before, and is named when it is done."""
    context = some_context(study.space)
    study.observe_many(folder / "results.csv"), study.tell(study.ask(context), 1)
    yield "import, and ask"
    for number in range(PAIRS):
        study.tell(ticket := study.ask(context), number % 2)
    yield f"{PAIRS} asks and tells"
    study.amend(ticket, 0), study.cancel(study.ask(context))
    yield "amend, and ask"
    study.recommend(), study.status()
    yield "verdict and status"
    study.export(folder / "export.csv")
    yield "export"
    if study.space.family == "linear":
        ma.evaluate(folder / "results.csv", VARIANTS[0])
        yield "evaluate an arm"
        ma.evaluate(folder / "results.csv", study)
        yield "evaluate the study"
    study.ask_sheet(sheet := folder / "sheet.csv", round(24 * scale), context)
    yield "a sheet of 24"
    study.tell_sheet(pd.read_csv(sheet, dtype=str).assign(value="1"))
    yield "the sheet back"


@contextmanager
def served(study):
    app = application(host_all([study], TOKEN, 600), TOKEN)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=600))
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0)), listener.listen()
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        connection = http.client.HTTPConnection(*listener.getsockname())

        def call(path, body=None):
            method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
            headers = {"Authorization": f"Bearer {TOKEN}"}
            connection.request(method, f"/api/studies/{study.name}/{path}", data, headers)
            answer = (reply := connection.getresponse()).read()
            assert reply.status == 200, answer
            return answer

        try:
            call("pending")
            yield call
        finally:
            server.should_exit = True
            connection.close(), thread.join()


def over_http(call, context, results):
    def ask():
        return json.loads(call("ask", {"context": context}))["id"]

    for start in range(0, len(results), 2_000):
        call("observe_many", {"results": results[start : start + 2_000]})
    call("tell", {"id": ask(), "value": 1})
    yield "import, and ask"
    for number in range(PAIRS):
        call("tell", {"id": (ticket := ask()), "value": number % 2})
    yield f"{PAIRS} asks and tells"
    call("amend", {"id": ticket, "value": 0}), call("cancel", {"id": ask()})
    yield "amend, and ask"
    call("recommend"), call("status")
    yield "verdict and status"
    call("export")
    yield "export"


def as_requests(space, table):
    results = []
    for row in table.drop(columns="probability", errors="ignore").to_dict("records"):
        result = {"value": row.pop("value")}
        if space.family == "continuous":
            results.append(result | {"action": row})
        else:
            result["action"] = row.pop("arm", None) or [row.pop("first"), row.pop("second")]
            results.append(result | {"context" if some_context(space) else "tags": row})
    return results


def timed(steps):
    settle()
    seconds, began = {}, time.process_time()
    for name in steps:
        seconds[name], began = time.process_time() - began, time.process_time()
    return seconds


def measure(make, scale, folder):
    space, table = make(np.random.default_rng(0), scale)
    folder.mkdir()
    table.to_csv(folder / "results.csv", index=False)
    with ma.Study.create(folder / "python.db", space) as study:
        python = timed(from_python(study, folder, scale))
    with ma.Study.create(folder / "http.db", space) as study, served(study) as call:
        return python, timed(over_http(call, some_context(space), as_requests(space, table)))


def main(only=""):
    logging.getLogger("manyarms").setLevel(logging.ERROR)
    print_header("study", "step", "Python: usual / ten times, ms", "HTTP, ms")
    with tempfile.TemporaryDirectory() as root:
        folders = (Path(root, str(number)) for number in count())
        for name, make in STUDIES.items():
            if only in name:
                # The first is a rehearsal.
                sizes = [measure(make, scale, next(folders)) for scale in (1, 1, 10)][1:]
                for step in sizes[0][0]:
                    cells = (
                        " / ".join(f"{1000 * each[step]:,.0f}" for each in way if step in each)
                        for way in zip(*sizes, strict=True)
                    )
                    print_row(name, step, *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
