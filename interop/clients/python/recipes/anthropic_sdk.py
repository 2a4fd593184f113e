import os

from anthropic import Anthropic

client = Anthropic(base_url=os.environ["GATEWAY_URL"], api_key=os.environ["ACP_LLM_API_KEY"])

with client.messages.stream(
    model=os.environ["GATEWAY_MODEL"],
    max_tokens=4096,
    messages=[{"role": "user", "content": "What is the capital of France?"}],
) as stream:
    for text in stream.text_stream:
        print(text, end="", flush=True)
print()
