package acpllm

import (
	"cmp"
	"encoding/json"

	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"
)

// The values under these keys of Message.Extra are JSON in strings. So Eino can join chunks and
// write checkpoints without types being registered, and a message survives being stored as JSON.
const (
	activityKey = "acp_activity"
	detailsKey  = "acp_response"
)

// finishReasons gives the names that Eino's other models use. The rest keep their own.
var finishReasons = map[protocol.FinishReason]string{
	"end_turn":          "stop",
	"stop_sequence":     "stop",
	"max_tokens":        "length",
	"max_turn_requests": "length",
	"refusal":           "content_filter",
}

// Details returns what Eino has no field for: who answered, notices, the plan, the cost and more.
// The text, reasoning, activity and tool calls are left out. In a stream, only the last chunk has
// details. For any other message it returns nil.
func Details(message *schema.Message) *protocol.Response {
	var details *protocol.Response
	if json.Unmarshal([]byte(extraText(message, detailsKey)), &details) != nil {
		return nil
	}
	return details
}

func extraText(message *schema.Message, key string) (text string) {
	if message != nil {
		text, _ = message.Extra[key].(string)
	}
	return text
}

func wholeMessage(response *protocol.Response) *schema.Message {
	message := lastChunk(response)
	message.Content, message.ReasoningContent = response.Text, response.Reasoning
	if len(response.Activity) > 0 {
		message.Extra[activityKey] = activityLines(response.Activity...)
	}
	return message
}

// lastChunk holds what is known only when the answer has ended.
func lastChunk(response *protocol.Response) *schema.Message {
	details := *response
	details.Text, details.Reasoning, details.Activity, details.ToolCalls = "", "", nil, nil
	message := &schema.Message{
		Role: schema.Assistant,
		ResponseMeta: &schema.ResponseMeta{
			FinishReason: cmp.Or(finishReasons[response.FinishReason], string(response.FinishReason)),
			Usage:        toUsage(response.Usage),
		},
		Extra: map[string]any{detailsKey: jsonText(details)},
	}
	for index, call := range response.ToolCalls {
		function := schema.FunctionCall{Name: call.Name, Arguments: string(call.Arguments)}
		message.ToolCalls = append(message.ToolCalls, schema.ToolCall{Index: &index, ID: call.ID, Type: "function", Function: function})
	}
	return message
}

func toUsage(usage protocol.Usage) *schema.TokenUsage {
	if usage.InputTokens == nil && usage.OutputTokens == nil {
		return nil
	}
	input, output := valueOr(usage.InputTokens, 0), valueOr(usage.OutputTokens, 0)
	return &schema.TokenUsage{
		PromptTokens:     input,
		CompletionTokens: output,
		TotalTokens:      input + output,
		PromptTokenDetails: schema.PromptTokenDetails{
			CachedTokens:     valueOr(usage.CachedInputTokens, 0),
			CacheWriteTokens: valueOr(usage.CacheWriteTokens, 0),
		},
		CompletionTokensDetails: schema.CompletionTokensDetails{ReasoningTokens: valueOr(usage.ReasoningTokens, 0)},
	}
}

func callbackOutput(message *schema.Message, response *protocol.Response) *model.CallbackOutput {
	output := &model.CallbackOutput{Message: message, Config: &model.Config{Model: valueOr(response.Model, "")}}
	if usage := message.ResponseMeta.Usage; usage != nil {
		output.TokenUsage = &model.TokenUsage{
			PromptTokens:            usage.PromptTokens,
			CompletionTokens:        usage.CompletionTokens,
			TotalTokens:             usage.TotalTokens,
			PromptTokenDetails:      model.PromptTokenDetails(usage.PromptTokenDetails),
			CompletionTokensDetails: model.CompletionTokensDetails(usage.CompletionTokensDetails),
		}
	}
	return output
}

// jsonText is for values that came from JSON, and so cannot fail to go back.
func jsonText(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
