import sys

import instructor
from pydantic import BaseModel, field_validator


class Stock(BaseModel):
    item: str

    @field_validator("item")
    @classmethod
    def is_capitalised(cls, item: str) -> str:
        if not item.isupper():
            raise ValueError(f"write {item} in capitals")
        return item


client = instructor.from_provider("openai/gpt-4.1")
for text in sys.argv[1:]:
    print(client.create(response_model=Stock, messages=[{"role": "user", "content": text}]).item)
