package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/schema"
)

func showActivity(_ context.Context, msg *schema.Message, raw []byte, end bool) (*schema.Message, error) {
	if end {
		return msg, nil
	}
	var chunk struct {
		Gateway struct {
			Activity []struct{ Title, Status string }
		} `json:"acp_llm"`
	}
	err := json.Unmarshal(raw, &chunk)
	for _, activity := range chunk.Gateway.Activity {
		fmt.Printf("[%s] %s\n", activity.Status, activity.Title)
	}
	return msg, err
}

func main() {
	ctx := context.Background()
	model, err := openai.NewChatModel(ctx, &openai.ChatModelConfig{
		BaseURL: os.Getenv("GATEWAY_URL") + "/v1",
		APIKey:  os.Getenv("ACP_LLM_API_KEY"),
		Model:   os.Getenv("GATEWAY_MODEL"),
	})
	if err != nil {
		log.Fatal(err)
	}
	stream, err := model.Stream(ctx, []*schema.Message{schema.UserMessage("What is in notes.txt?")},
		openai.WithResponseChunkMessageModifier(showActivity))
	if err != nil {
		log.Fatal(err)
	}
	answer, err := schema.ConcatMessageStream(stream)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer.Content)
}
