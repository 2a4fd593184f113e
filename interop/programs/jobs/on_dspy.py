import sys

import dspy

dspy.configure(lm=dspy.LM("openai/gpt-4.1"))
signature = dspy.Signature(
    "question, history: History -> amount: int", custom_types={"History": dspy.History}
)
clerk = dspy.ChainOfThought(signature)
history = dspy.History(messages=[])
for question in sys.argv[1:]:
    prediction = clerk(question=question, history=history)
    history.messages.append({"question": question, **prediction})
    print(prediction.amount)
