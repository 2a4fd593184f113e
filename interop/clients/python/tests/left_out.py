"""Outside cases that are not run, each with the tests that it covers.

docs/reference/clients.md says why.
"""

LEFT_OUT = {
    "test_stream_time": ["*::test_stream_time(*"],
    "test_audio_inputs": [
        "*::test_audio_inputs(claude)",
        "*::test_audio_inputs(codex)",
        "*::TestResponses::test_audio_inputs(*",
        "*::TestMessages::test_audio_inputs(*",
    ],
    "test_pdf_inputs": ["*::test_pdf_inputs(codex)"],
    "test_pdf_tool_message": ["*::test_pdf_tool_message(codex)"],
    "compact-response": ["*-compact-response)"],
    "compact-missing-model": ["*-compact-missing-model)"],
}
