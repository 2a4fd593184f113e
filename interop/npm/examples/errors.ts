// Telling failures apart.
import {
  AcpLlmAgentNotFoundError,
  AcpLlmAuthRequiredError,
  AcpLlmError,
  type AcpLlmSettings,
  AcpLlmTurnTimeoutError,
  createAcpLlm,
} from "acp-llm/ai-sdk";
import { generateText } from "ai";

async function diagnose(settings: AcpLlmSettings): Promise<string> {
  const provider = createAcpLlm({ agent: process.argv[2], ...settings });
  try {
    return (await generateText({ model: provider.languageModel(), prompt: "Count for ever" })).text;
  } catch (error) {
    if (error instanceof AcpLlmAgentNotFoundError) return "not found";
    if (error instanceof AcpLlmAuthRequiredError) return "log in";
    if (error instanceof AcpLlmTurnTimeoutError) return "too slow";
    if (error instanceof AcpLlmError) return error.code;
    throw error;
  } finally {
    await provider.close();
  }
}

const withoutLogin = JSON.parse(process.argv[3] ?? "{}");
const cases = [{ agent: "nobody" }, withoutLogin, { turnTimeoutMs: 500 }, { cwd: "missing" }];
console.log(JSON.stringify(await Promise.all(cases.map(diagnose))));
