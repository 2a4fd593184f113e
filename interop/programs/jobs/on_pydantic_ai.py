import sys

from pydantic import BaseModel
from pydantic_ai import Agent, ModelMessage
from shop import count


class Stock(BaseModel):
    item: str
    amount: int


agent = Agent(sys.argv[1], tools=[count], output_type=Stock, instructions="You keep a shop.")
history: list[ModelMessage] = []
for question in sys.argv[2:]:
    result = agent.run_sync(question, message_history=history)
    history = result.all_messages()
    print(result.output.amount, result.output.item)
