import sys

from agents import Agent, Runner, SQLiteSession, function_tool
from shop import count

agent = Agent(name="Clerk", instructions="You keep a shop.", tools=[function_tool(count)])
session = SQLiteSession("customer")
for question in sys.argv[1:]:
    print(Runner.run_sync(agent, question, session=session).final_output)
