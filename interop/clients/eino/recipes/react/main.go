package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
)

type pair struct {
	A int `json:"a"`
	B int `json:"b"`
}

func main() {
	ctx := context.Background()
	model := must(openai.NewChatModel(ctx, &openai.ChatModelConfig{
		BaseURL: os.Getenv("GATEWAY_URL") + "/v1",
		APIKey:  os.Getenv("ACP_LLM_API_KEY"),
		Model:   os.Getenv("GATEWAY_MODEL"),
	}))
	add := must(utils.InferTool("add", "Add two numbers",
		func(_ context.Context, p pair) (int, error) { return p.A + p.B, nil }))
	agent := must(react.NewAgent(ctx, &react.AgentConfig{
		ToolCallingModel: model,
		ToolsConfig:      compose.ToolsNodeConfig{Tools: []tool.BaseTool{add}},
	}))
	answer := must(agent.Generate(ctx, []*schema.Message{schema.UserMessage("What is 2 + 3?")}))
	fmt.Println(answer.Content)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
