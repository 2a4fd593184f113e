"""llm-comply's cases, each as a test. An unexpected warning fails."""

from functools import cache
from importlib.resources import files

import pytest
from llm_comply import runner
from llm_comply.config import ComplianceConfig
from llm_comply.schema import SpecLoader
from llm_comply.tests import get_tests

SPECS = {
    "openai-chat": "openai_chat.json",
    "open-responses": "openresponses.json",
    "anthropic": "anthropic.json",
}
ANTHROPIC_HEADERS = {
    "auth_header": "x-api-key",
    "use_bearer_prefix": False,
    "extra_headers": {"anthropic-version": "2023-06-01"},
}
CASES = [pytest.param(api, case, id=case.id) for api in SPECS for case in get_tests(api)]


@cache
def spec(api):
    return SpecLoader(str(files("llm_comply.specs") / SPECS[api]))


def is_expected(warning, backend):
    if "reasoning_tokens is 0" in warning:
        return not backend.counts_reasoning
    # The gateway takes a Messages request without a cap.
    return "server may add default max_tokens" in warning


@pytest.mark.parametrize(("api", "case"), CASES)
def test_complies(backend, url, key, api, case):
    headers = ANTHROPIC_HEADERS if api == "anthropic" else {}
    config = ComplianceConfig(f"{url}/v1", key, backend.second_name, timeout=180, **headers)
    result = runner.TestRunner(config, [case], spec(api)).run_one(case)
    complaints = result.errors + [
        text for text in result.warnings if not is_expected(text, backend)
    ]
    assert (result.status.value, complaints) == ("passed", []), "\n".join(complaints)
