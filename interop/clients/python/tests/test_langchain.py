"""LangChain's standard tests of a chat model, through each of the gateway's APIs."""

from types import SimpleNamespace

import media
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from langchain_tests.integration_tests import chat_models


@pytest.fixture(autouse=True)
def _local_files_for_downloads(monkeypatch):
    def get(url, **_):
        return SimpleNamespace(content=media.BY_EXTENSION[url.rpartition(".")[2]])

    monkeypatch.setattr(chat_models, "httpx", SimpleNamespace(get=get))
    monkeypatch.setenv("LANGCHAIN_TESTS_USER_AGENT", "unused")


class Gateway:
    model_override_value = None
    supports_anthropic_inputs = True
    supports_audio_inputs = True
    supports_image_inputs = True
    supports_image_tool_message = True
    supports_json_mode = True
    supports_pdf_inputs = True
    supports_pdf_tool_message = True

    @pytest.fixture(autouse=True)
    def _connect(self, backend, url, key):
        self.connection = {"base_url": url, "api_key": key, "model": backend.name}
        self.model_override_value = backend.second_name

    @property
    def chat_model_params(self):
        return {**self.connection, "max_retries": 0, "timeout": 180, **self.settings}


class TestChat(Gateway, chat_models.ChatModelIntegrationTests):
    chat_model_class = ChatOpenAI
    settings = {"stream_usage": True}


class TestResponses(Gateway, chat_models.ChatModelIntegrationTests):
    chat_model_class = ChatOpenAI
    settings = {"use_responses_api": True}


class TestMessages(Gateway, chat_models.ChatModelIntegrationTests):
    chat_model_class = ChatAnthropic
    settings = {"max_tokens": 4096}
    structured_output_kwargs = {"method": "json_schema"}

    @pytest.fixture(autouse=True)
    def _forced_tool_for_pydantic_1(self, request):
        # ChatAnthropic cannot make a JSON Schema of such a class.
        if request.node.originalname == "test_structured_output_pydantic_2_v1":
            self.structured_output_kwargs = {"method": "function_calling"}
