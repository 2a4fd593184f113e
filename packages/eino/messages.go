package acpllm

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/schema"
)

func toMessages(input []*schema.Message) ([]protocol.Message, error) {
	messages := make([]protocol.Message, 0, len(input))
	for i, message := range input {
		if message == nil {
			return nil, invalid("message %d is nil", i)
		}
		parts, err := contentOf(message)
		if err != nil {
			return nil, err
		}
		switch message.Role {
		case schema.System, schema.User:
			messages = append(messages, protocol.Message{Role: protocol.Role(message.Role), Parts: parts})
		case schema.Assistant:
			answer, err := toAnswer(message, parts)
			if err != nil {
				return nil, err
			}
			messages = append(messages, answer)
		case schema.Tool:
			// Eino has a message for each result, and the protocol one for them all.
			if i == 0 || input[i-1].Role != schema.Tool {
				messages = append(messages, protocol.Message{Role: protocol.RoleUser})
			}
			last := &messages[len(messages)-1]
			last.Parts = append(last.Parts, protocol.Part{ToolResult: &protocol.ToolResult{CallID: message.ToolCallID, Content: parts}})
		default:
			return nil, invalid("message %d has the unknown role %q", i, message.Role)
		}
	}
	return messages, nil
}

func toAnswer(message *schema.Message, content []protocol.Part) (protocol.Message, error) {
	answer := protocol.Message{Role: protocol.RoleAssistant, Parts: []protocol.Part{}}
	if message.ResponseMeta != nil {
		answer.Cancelled = optional(message.ResponseMeta.FinishReason == "cancelled")
	}
	for _, activity := range recordedActivity(message) {
		answer.Parts = append(answer.Parts, protocol.Part{Activity: &activity})
	}
	answer.Parts = append(answer.Parts, content...)
	for _, call := range message.ToolCalls {
		arguments := json.RawMessage(cmp.Or(call.Function.Arguments, "{}"))
		if !json.Valid(arguments) {
			return answer, invalid("the arguments of the tool call %q are not JSON", call.ID)
		}
		answer.Parts = append(answer.Parts, protocol.Part{ToolCall: &protocol.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: arguments}})
	}
	return answer, nil
}

// piece is what Eino's three kinds of message part have in common.
type piece struct {
	kind       schema.ChatMessagePartType
	text, name string
	media      schema.MessagePartCommon
}

func contentOf(message *schema.Message) ([]protocol.Part, error) {
	pieces := piecesOf(message)
	var texts strings.Builder
	for _, piece := range pieces {
		texts.WriteString(piece.text)
	}
	parts := []protocol.Part{}
	// Some components write their text both as Content and as parts.
	if message.Content != "" && message.Content != texts.String() {
		parts = append(parts, protocol.Part{Text: &message.Content})
	}
	for _, piece := range pieces {
		if piece.kind == schema.ChatMessagePartTypeReasoning {
			continue
		}
		part, err := piece.toPart()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func piecesOf(message *schema.Message) (pieces []piece) {
	for _, part := range slices.Concat(message.UserInputMultiContent, asInput(message.AssistantGenMultiContent)) {
		next := piece{kind: part.Type, text: part.Text}
		switch {
		case part.Image != nil:
			next.media = part.Image.MessagePartCommon
		case part.Audio != nil:
			next.media = part.Audio.MessagePartCommon
		case part.Video != nil:
			next.media = part.Video.MessagePartCommon
		case part.File != nil:
			next.media, next.name = part.File.MessagePartCommon, part.File.Name
		}
		pieces = append(pieces, next)
	}
	for _, part := range message.MultiContent {
		next := piece{kind: part.Type, text: part.Text}
		switch {
		case part.ImageURL != nil:
			next.media.URL = &part.ImageURL.URL
		case part.AudioURL != nil:
			next.media.URL = &part.AudioURL.URL
		case part.VideoURL != nil:
			next.media.URL = &part.VideoURL.URL
		case part.FileURL != nil:
			next.media.URL, next.name = &part.FileURL.URL, part.FileURL.Name
		}
		pieces = append(pieces, next)
	}
	return pieces
}

func asInput(outputs []schema.MessageOutputPart) (inputs []schema.MessageInputPart) {
	for _, part := range outputs {
		input := schema.MessageInputPart{
			Type:  part.Type,
			Text:  part.Text,
			Audio: (*schema.MessageInputAudio)(part.Audio),
			Video: (*schema.MessageInputVideo)(part.Video),
		}
		if part.Image != nil {
			input.Image = &schema.MessageInputImage{MessagePartCommon: part.Image.MessagePartCommon}
		}
		inputs = append(inputs, input)
	}
	return inputs
}

func (p piece) toPart() (protocol.Part, error) {
	if p.kind == schema.ChatMessagePartTypeText {
		return protocol.Part{Text: &p.text}, nil
	}
	media := &protocol.Media{MimeType: p.media.MIMEType, Base64: valueOr(p.media.Base64Data, "")}
	if url, isData := strings.CutPrefix(valueOr(p.media.URL, ""), "data:"); isData && p.media.Base64Data == nil {
		media.MimeType, media.Base64, _ = strings.Cut(url, ";base64,")
	}
	switch {
	case media.Base64 == "" || media.MimeType == "":
		return protocol.Part{}, unsupported(
			"a part of type %q needs Base64Data and a MIMEType, or a data: URL in base64; an agent is sent no other URL", p.kind)
	case p.kind == schema.ChatMessagePartTypeImageURL:
		return protocol.Part{Image: media}, nil
	case p.kind == schema.ChatMessagePartTypeAudioURL:
		return protocol.Part{Audio: media}, nil
	default:
		return protocol.Part{File: &protocol.File{Name: cmp.Or(p.name, "attachment"), Media: *media}}, nil
	}
}
