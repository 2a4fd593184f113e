import os
from fnmatch import fnmatchcase

import pytest
from left_out import LEFT_OUT

import backends


@pytest.fixture(scope="session", params=backends.chosen(), ids=lambda backend: backend.name)
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def url():
    return os.environ["GATEWAY_URL"]


@pytest.fixture(scope="session")
def key():
    return os.environ["ACP_LLM_API_KEY"]


def pytest_collection_modifyitems(config, items):
    patterns = [pattern for patterns in LEFT_OUT.values() for pattern in patterns]
    # Brackets mean something else to fnmatch.
    names = {item: item.nodeid.replace("[", "(").replace("]", ")") for item in items}
    left_out = [item for item in items if any(fnmatchcase(names[item], p) for p in patterns)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"skipped, but not named in left_out.py: {report.longrepr}"
    return report
