import sys

from shop import count
from smolagents import CodeAgent, OpenAIServerModel, ToolCallingAgent, tool

kind = {"code": CodeAgent, "tools": ToolCallingAgent}[sys.argv[1]]
agent = kind(tools=[tool(count)], model=OpenAIServerModel(model_id="gpt-4.1"))
print("ANSWER", agent.run(sys.argv[2]))
