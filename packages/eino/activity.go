package acpllm

import (
	"encoding/json"
	"strings"

	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/schema"
)

// Activity returns the agent's uses of its own tools that a message or chunk reports, each in its
// latest state. They are kept out of Message.ToolCalls, because Eino would try to run them.
//
// Function.Name is the kind, such as "read", and Function.Arguments is the input. Extra has
// acp_tool_call_id, acp_kind, acp_title and acp_status, and where the agent gives them acp_name,
// acp_raw_output, acp_locations, acp_content and acp_meta.
func Activity(message *schema.Message) []schema.ToolCall {
	var calls []schema.ToolCall
	for _, activity := range recordedActivity(message) {
		function := schema.FunctionCall{Name: string(activity.Kind), Arguments: string(activity.Input)}
		calls = append(calls, schema.ToolCall{ID: activity.ID, Type: "function", Function: function, Extra: extraOf(&activity)})
	}
	return calls
}

func extraOf(activity *protocol.Activity) map[string]any {
	extra := map[string]any{
		"acp_tool_call_id": activity.ID,
		"acp_kind":         string(activity.Kind),
		"acp_title":        activity.Title,
		"acp_status":       string(activity.Status),
	}
	for key, field := range map[string]any{
		"acp_name":       activity.Name,
		"acp_raw_output": activity.Output,
		"acp_locations":  activity.Locations,
		"acp_content":    activity.Content,
		"acp_meta":       activity.Meta,
	} {
		var value any
		text := jsonText(field)
		if text != "[]" && text != "{}" && json.Unmarshal([]byte(text), &value) == nil && value != nil {
			extra[key] = value
		}
	}
	return extra
}

// activityLines has a line for each, so that joined chunks are still such lines.
func activityLines(activities ...protocol.Activity) string {
	var lines strings.Builder
	for _, activity := range activities {
		lines.WriteString(jsonText(activity) + "\n")
	}
	return lines.String()
}

func recordedActivity(message *schema.Message) (latest []protocol.Activity) {
	places := map[string]int{}
	for line := range strings.Lines(extraText(message, activityKey)) {
		var activity protocol.Activity
		if json.Unmarshal([]byte(line), &activity) != nil {
			continue
		}
		if place, ok := places[activity.ID]; ok {
			latest[place] = activity
		} else {
			places[activity.ID] = len(latest)
			latest = append(latest, activity)
		}
	}
	return latest
}
