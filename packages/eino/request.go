package acpllm

import (
	"encoding/json"
	"slices"

	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"
)

func toRequest(input []*schema.Message, common *model.Options, own *options) (protocol.Request, error) {
	request := protocol.Request{
		Model:     optional(valueOr(common.Model, "")),
		MaxTokens: common.MaxTokens,
		Stop:      common.Stop,
		Effort:    optional(own.effort),
		Mode:      optional(own.mode),
	}
	if len(common.DeferredTools) > 0 || common.ToolSearchTool != nil {
		return request, unsupported("an agent has no search for deferred tools; bind them with WithTools")
	}
	var err error
	if own.format != nil {
		if request.Format, err = json.Marshal(own.format); err != nil {
			return request, invalid("the schema is not JSON: %v", err)
		}
	}
	if request.Messages, err = toMessages(input); err != nil {
		return request, err
	}
	if request.Tools, err = toTools(common.Tools); err != nil {
		return request, err
	}
	return request, chooseTools(&request, common)
}

func toTools(infos []*schema.ToolInfo) ([]protocol.Tool, error) {
	var tools []protocol.Tool
	for i, info := range infos {
		if info == nil {
			return nil, invalid("tool %d is nil", i)
		}
		tool := protocol.Tool{Name: info.Name, Description: info.Desc}
		parameters, err := info.ToJSONSchema()
		if err == nil && parameters != nil {
			tool.Parameters, err = json.Marshal(parameters)
		}
		if err != nil {
			return nil, invalid("the parameters of the tool %q are no JSON Schema: %v", info.Name, err)
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

func chooseTools(request *protocol.Request, common *model.Options) (err error) {
	allowed := common.AllowedToolNames
	for _, name := range allowed {
		if !slices.ContainsFunc(request.Tools, func(tool protocol.Tool) bool { return tool.Name == name }) {
			return invalid("the tool choice allows %q, but no such tool is bound", name)
		}
	}
	var choice any
	switch given := valueOr(common.ToolChoice, schema.ToolChoiceAllowed); {
	case given == schema.ToolChoiceForced && len(allowed) == 1:
		// The other tools stay, as a session cannot go on with another set of them.
		choice, allowed = map[string]string{"named": allowed[0]}, nil
	case given == schema.ToolChoiceForced:
		choice = "required"
	case given == schema.ToolChoiceForbidden:
		choice = "none"
	case given == schema.ToolChoiceAllowed:
		choice = "auto"
	default:
		return invalid("there is no tool choice %q", given)
	}
	if len(allowed) > 0 {
		request.Tools = slices.DeleteFunc(request.Tools, func(tool protocol.Tool) bool {
			return !slices.Contains(allowed, tool.Name)
		})
	}
	request.ToolChoice, err = json.Marshal(choice)
	return err
}

// ignoredIn gives a notice for each thing in a call that ACP has no place for.
func ignoredIn(input []*schema.Message, common *model.Options) (notices []string) {
	// A tool's result is known by its call.
	if slices.ContainsFunc(input, func(message *schema.Message) bool { return message.Name != "" && message.Role != schema.Tool }) {
		notices = append(notices, "Message.Name is ignored, because ACP has no such field; put the name in the text")
	}
	if common.Temperature != nil {
		notices = append(notices, "WithTemperature is ignored, because ACP has no such setting")
	}
	if common.TopP != nil {
		notices = append(notices, "WithTopP is ignored, because ACP has no such setting")
	}
	return notices
}
