package acpllm

import (
	"context"

	"acp-llm/eino/protocol"
)

// SessionInfo describes a session that has answered for the first time.
type SessionInfo struct {
	// SessionID is the agent's id for it.
	SessionID string
	// Agent is the agent that answered.
	Agent string
	// Model is the model, as the agent confirmed it.
	Model string
	// Models are those that the agent offers. There are none here if a fallback answered.
	Models []protocol.Choice
}

// reportSession calls OnSessionInfo. A failure to list the models must not cost the answer, so it is a notice.
func (c *client) reportSession(ctx context.Context, response *protocol.Response) {
	isKnown := response.Continuity == protocol.ContinuityReused || response.Continuity == protocol.ContinuityAmended
	if c.config.OnSessionInfo == nil || isKnown {
		return
	}
	info := SessionInfo{
		SessionID: valueOr(response.SessionID, ""),
		Agent:     valueOr(response.Agent, ""),
		Model:     valueOr(response.Model, ""),
	}
	if len(response.PassedOver) == 0 {
		var err error
		if info.Models, err = c.listModels(ctx); err != nil {
			response.Notices = append(response.Notices, "OnSessionInfo got no models: "+err.Error())
		}
	}
	c.config.OnSessionInfo(info)
}

func (c *client) listModels(ctx context.Context) ([]protocol.Choice, error) {
	if known := c.models.Load(); known != nil {
		return *known, nil
	}
	info, err := c.info(ctx)
	if err != nil {
		return nil, err
	}
	models := valueOr(info.Models, protocol.SessionOption{}).Choices
	c.models.Store(&models)
	return models, nil
}
