import os

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from pydantic import SecretStr


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


model = ChatOpenAI(
    base_url=os.environ["GATEWAY_URL"] + "/v1",
    api_key=SecretStr(os.environ["ACP_LLM_API_KEY"]),
    model=os.environ["GATEWAY_MODEL"],
).bind_tools([add])

messages: list[BaseMessage] = [HumanMessage("What is 2 + 3?")]
while (reply := model.invoke(messages)).tool_calls:
    messages += [reply, *(add.invoke(call) for call in reply.tool_calls)]
print(reply.text)
