package main

import (
	"context"
	"fmt"
	"log"

	acpllm "acp-llm/eino"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
)

type place struct {
	City string `json:"city"`
}

func weather(_ context.Context, at place) (string, error) {
	return "sunny in " + at.City, nil
}

func main() {
	ctx := context.Background()
	chat := must(acpllm.NewChatModel(ctx, &acpllm.Config{Agent: "claude"}))
	fmt.Println(must(chat.Generate(ctx, acpllm.UserMessages("What is in this folder?"))).Content)

	tools := []tool.BaseTool{must(utils.InferTool("weather", "Today's weather in a city", weather))}
	agent := must(react.NewAgent(ctx, &react.AgentConfig{
		ToolCallingModel: chat,
		ToolsConfig:      compose.ToolsNodeConfig{Tools: tools},
	}))
	fmt.Println(must(agent.Generate(ctx, acpllm.UserMessages("How is the weather in Oslo?"))).Content)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
