package acpllm_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	acpllm "acp-llm/eino"
	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"
)

func TestJoinedChunksAreWhatGenerateReturns(t *testing.T) {
	const prompt = "@@think hmm\n@@plan\n@@activity\n@@echo héllo 😀"
	chat := scripted(t, acpllm.Config{})
	for _, answer := range []*schema.Message{ask(t, chat, prompt), joined(t, begin(t, chat, prompt))} {
		equal(t, answer.Role, schema.Assistant)
		equal(t, answer.Content, "héllo 😀")
		equal(t, answer.ReasoningContent, "hmm")
		equal(t, answer.ResponseMeta.FinishReason, "stop")
		equal(t, answer.ResponseMeta.Usage.CompletionTokens, 7)
		equal(t, answer.ResponseMeta.Usage.PromptTokenDetails.CachedTokens, 3)
		equal(t, len(acpllm.Details(answer).Plan.Entries), 3)
		activity := acpllm.Activity(answer)
		equal(t, len(activity), 1)
		equal(t, activity[0].Function, schema.FunctionCall{Name: "read", Arguments: `{"path":"notes.txt"}`})
		equal(t, activity[0].Extra["acp_status"], "completed")
	}
}

func TestUnknownUsageIsNil(t *testing.T) {
	chat := scripted(t, acpllm.Config{Command: []string{scriptedAgent, "--usage", "none"}})
	equal(t, ask(t, chat, "hi").ResponseMeta.Usage, nil)
}

func TestAConversationKeepsItsSessionEvenThroughJSON(t *testing.T) {
	chat := scripted(t, acpllm.Config{})
	history := []*schema.Message{schema.SystemMessage("Be brief."), schema.UserMessage("@@activity\n@@echo one")}
	first, err := chat.Generate(t.Context(), history)
	check(t, err)
	stored, err := json.Marshal(append(history, first, schema.UserMessage("@@history")))
	check(t, err)
	var restored []*schema.Message
	check(t, json.Unmarshal(stored, &restored))

	second, err := chat.Generate(t.Context(), restored)
	check(t, err)
	equal(t, acpllm.Details(second).Continuity, protocol.ContinuityReused)

	elsewhere, err := scripted(t, acpllm.Config{}).Generate(t.Context(), restored)
	check(t, err)
	contains(t, elsewhere.Content, "Be brief.", "Read notes.txt", "one")
}

func TestANamedSessionOutlivesItsModel(t *testing.T) {
	config, session := acpllm.Config{StateDir: t.TempDir()}, acpllm.WithSession("notes")
	first := scripted(t, config)
	ask(t, first, "remember the heron", session)
	check(t, first.Close())

	second := scripted(t, config)
	contains(t, ask(t, second, "@@history", session).Content, "heron")
	removal, err := second.RemoveSession(t.Context(), "notes")
	check(t, err)
	equal(t, removal.Existed, true)
}

func TestOptionsApplyToOneCall(t *testing.T) {
	chat := scripted(t, acpllm.Config{})
	chosen := stateOf(t, chat, model.WithModel("large"), acpllm.WithEffort("high"), acpllm.WithMode("plan")).Options
	equal(t, []any{chosen["model"], chosen["effort"], chosen["mode"]}, []any{"large", "high", "plan"})
	equal(t, stateOf(t, chat).Options["model"], "small")

	equal(t, ask(t, chat, "@@echo one two", model.WithStop([]string{" two"})).Content, "one")
	equal(t, ask(t, chat, "@@slow 500 0", model.WithMaxTokens(5)).ResponseMeta.FinishReason, "length")
	notices := acpllm.Details(ask(t, chat, "hi", model.WithTemperature(0), model.WithTopP(1))).Notices
	contains(t, strings.Join(notices, "\n"), "WithTemperature", "WithTopP")
}

func TestAMessageNameGivesANotice(t *testing.T) {
	named := []*schema.Message{{Role: schema.User, Name: "ada", Content: "hi"}}
	answer, err := scripted(t, acpllm.Config{}).Generate(t.Context(), named)
	check(t, err)
	contains(t, strings.Join(acpllm.Details(answer).Notices, "\n"), "Message.Name")
}

func TestJSONIsValidated(t *testing.T) {
	chat := scripted(t, acpllm.Config{})
	shape := acpllm.WithJSONSchema(json.RawMessage(`{"type":"object","required":["n"]}`))
	equal(t, ask(t, chat, `@@chunk Here: {"n":1}`, shape).Content, `{"n":1}`)
	equal(t, ask(t, chat, "@@chunk [1]", acpllm.WithJSON()).Content, "[1]")
	_, err := chat.Generate(t.Context(), acpllm.UserMessages(`@@chunk {"m":1}`), shape)
	_ = failure(t, err, protocol.ErrorKindInvalidOutput)
}

func TestImagesAndFilesArrive(t *testing.T) {
	chat := scripted(t, acpllm.Config{})
	send := func(imageURL string) (*schema.Message, error) {
		notes := "aGVyb24="
		return chat.Generate(t.Context(), []*schema.Message{{Role: schema.User, UserInputMultiContent: []schema.MessageInputPart{
			{Type: schema.ChatMessagePartTypeImageURL, Image: &schema.MessageInputImage{MessagePartCommon: schema.MessagePartCommon{URL: &imageURL}}},
			{Type: schema.ChatMessagePartTypeFileURL, File: &schema.MessageInputFile{
				Name: "notes.txt", MessagePartCommon: schema.MessagePartCommon{Base64Data: &notes, MIMEType: "text/plain"},
			}},
			{Type: schema.ChatMessagePartTypeText, Text: "@@history"},
		}}})
	}
	answer, err := send("data:image/png;base64,iVBORw0KGgo=")
	check(t, err)
	contains(t, answer.Content, "image/png", "iVBORw0KGgo=", "notes.txt", "heron")
	_, err = send("https://example.com/cat.png")
	_ = failure(t, err, protocol.ErrorKindUnsupported, "Base64Data")
}

func TestMessagesThatCannotBeSentAreErrors(t *testing.T) {
	chat := scripted(t, acpllm.Config{})
	broken := schema.AssistantMessage("", []schema.ToolCall{{ID: "1", Function: schema.FunctionCall{Arguments: "{"}}})
	for _, input := range [][]*schema.Message{nil, {nil}, {{Role: "narrator"}}, {broken}, {schema.ToolMessage("stray", "1")}} {
		_, err := chat.Generate(t.Context(), input)
		_ = failure(t, err, protocol.ErrorKindInvalidInput)
	}
}

func TestAFailureKeepsThePartialAnswer(t *testing.T) {
	const prompt = "@@chunk so far\n@@exit 1"
	chat := scripted(t, acpllm.Config{})
	_, err := chat.Generate(t.Context(), acpllm.UserMessages(prompt))
	failed := failure(t, err, protocol.ErrorKindAgentExited)
	equal(t, failed.Partial.Content, "so far")
	equal(t, failed.MayHaveActed, true)

	chunks, err := drain(begin(t, chat, prompt, model.WithTools([]*schema.ToolInfo{{Name: "unused"}})))
	_ = failure(t, err, protocol.ErrorKindAgentExited)
	equal(t, chunks[0].Content, "so far")
}

func TestAStreamThatIsNotReadHoldsUpNoOtherCall(t *testing.T) {
	chat := scripted(t, acpllm.Config{})
	unread := begin(t, chat, "@@chunks 20000 50")
	var calls sync.WaitGroup
	for i := range 8 {
		calls.Add(1)
		go func() {
			defer calls.Done()
			answer, err := chat.Generate(t.Context(), acpllm.UserMessages(fmt.Sprint("@@echo ", i)))
			if err != nil || answer.Content != fmt.Sprint(i) {
				t.Errorf("call %d gave %v, %v", i, answer, err)
			}
		}()
	}
	calls.Wait()
	equal(t, len(joined(t, unread).Content), 20000*50)
}
