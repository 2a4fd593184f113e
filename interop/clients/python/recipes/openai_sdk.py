import os

from openai import OpenAI
from pydantic import BaseModel


class City(BaseModel):
    name: str
    country: str


client = OpenAI(base_url=os.environ["GATEWAY_URL"] + "/v1", api_key=os.environ["ACP_LLM_API_KEY"])
model = os.environ["GATEWAY_MODEL"]

with client.chat.completions.stream(
    model=model, messages=[{"role": "user", "content": "What is the capital of France?"}]
) as stream:
    for event in stream:
        if event.type == "content.delta":
            print(event.delta, end="", flush=True)
print()

print(client.responses.parse(model=model, input="Describe Paris.", text_format=City).output_parsed)
