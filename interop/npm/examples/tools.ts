// A plain model with a tool of the program's own, and an image.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { isStepCount, streamText, tool } from "ai";
import { z } from "zod";

const data =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";
const temperature = tool({
  description: "A city's temperature in °C",
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => `15 in ${city}`,
});
const result = streamText({
  model: createAcpLlm({ agent: process.argv[2], plain: true })(),
  messages: [
    {
      role: "user",
      content: [
        { type: "file", mediaType: "image/png", data },
        { type: "text", text: "How warm is Oslo?" },
      ],
    },
  ],
  tools: { temperature },
  stopWhen: isStepCount(3),
});
console.log(JSON.stringify({ text: await result.text, steps: (await result.steps).length }));
