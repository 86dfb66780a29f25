"""Code that reaches a worker without its file counts as the program's own, with its text."""

import pytest

SHIPPING = """
    import marshal, multiprocessing, time, types
    import {module}
    def run(blob):
        return types.FunctionType(marshal.loads(blob), globals())()
    if __name__ == "__main__":
        code = {module}.fit.__code__.replace(co_filename="<dynamic-code>")
        {before}
        with multiprocessing.get_context("{method}").Pool(1) as pool:
            pool.map(run, [marshal.dumps(code)] * 2)
"""
MODEL = """\
import time
def unchanged(function):
    return function
@unchanged
def fit():
    end = time.process_time() + 0.15
    while time.process_time() < end:
        best = sum(range(30_000))
"""


def hottest_in_fit(job):
    lines = [hot for hot in job.summary()["hot_lines"] if hot["function"] == "fit"]
    return max(lines, key=lambda hot: hot["max_s"])


@pytest.mark.parametrize(("version", "method"), [("py3.9", "fork"), ("py3.13", "spawn")])
def test_it_gets_its_file_and_line(job, version, method):
    model = job.script(MODEL, "model.py")
    job.alone(version, job.script(SHIPPING.format(module="model", method=method, before="")))
    hot = hottest_in_fit(job)
    assert (hot["file"], hot["line"], hot["source"]) == (str(model), 8, "best = sum(range(30_000))")
    fit = job.summary().function("fit")
    assert (fit["file"], fit["calls"]) == (str(model), [2])


@pytest.mark.parametrize("before", ["import twin", "open('model.py', 'a').write('# edited')"])
def test_no_text_is_guessed(job, before):
    job.script(MODEL, "model.py")
    job.script(MODEL.replace("30_000", "7"), "twin.py")
    job.alone("py3.11", job.script(SHIPPING.format(module="model", method="fork", before=before)))
    hot = hottest_in_fit(job)
    assert (hot["file"], hot["line"], hot["source"]) == ("<dynamic-code>", 8, None)
