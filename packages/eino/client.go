package acpllm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"

	"acp-llm/eino/internal/rpc"
	"acp-llm/eino/protocol"
)

const howToInstall = "Install it from the same version of acp-llm's repository as this package, with " +
	`"cargo install --locked --path crates/acp-llm-cli" or from its wheel (see docs/guides/installing.md there). ` +
	"Then put it on PATH, or name it in Config.Binary or ACP_LLM_BINARY"

// client is one acp-llm process. A model shares it with those that WithTools makes.
type client struct {
	conn   *rpc.Conn
	config Config
	opened *protocol.Opened
	// What OnSessionInfo is told of the agent's models, once it has been asked.
	models atomic.Pointer[[]protocol.Choice]
}

func open(ctx context.Context, config Config) (*client, error) {
	params, err := config.toOpen()
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath(cmp.Or(config.Binary, os.Getenv("ACP_LLM_BINARY"), "acp-llm"))
	var conn *rpc.Conn
	if err == nil {
		conn, err = rpc.Start(program, config.OnPermission.answer)
	}
	if err != nil {
		message := fmt.Sprintf("cannot start the acp-llm program: %v. %s", err, howToInstall)
		return nil, &Error{Kind: protocol.ErrorKindAgentNotFound, Message: message, cause: err}
	}

	c := &client{conn: conn, config: config}
	if err = c.initialize(ctx, program); err == nil {
		c.opened, err = request[protocol.Opened](ctx, c, "client/open", params)
	}
	if err != nil {
		conn.Stop()
		return nil, err
	}
	// eino-acp has no Close, so a program that comes from there may drop a model for each request.
	runtime.AddCleanup(c, (*rpc.Conn).Stop, conn)
	return c, nil
}

func (c *client) initialize(ctx context.Context, program string) error {
	var reply protocol.Initialized
	err := c.conn.Request(ctx, "initialize", protocol.Initialize{Protocol: protocol.Version, Hints: &hints}, &reply)
	if err == nil && reply.Protocol != protocol.Version {
		err = fmt.Errorf("it is version %s, with protocol %d", reply.Version, reply.Protocol)
	}
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	message := fmt.Sprintf("%s does not speak protocol %d, which this package needs: %v. %s",
		program, protocol.Version, err, howToInstall)
	return &Error{Kind: protocol.ErrorKindUnsupported, Message: message}
}

func (c *client) info(ctx context.Context) (*protocol.Info, error) {
	return request[protocol.Info](ctx, c, "info", protocol.OfTarget{Client: c.opened.Client})
}

func request[Result any](ctx context.Context, c *client, method string, params any) (*Result, error) {
	defer runtime.KeepAlive(c)
	var result Result
	if err := c.conn.Request(ctx, method, params, &result); err != nil {
		return nil, publicError(err)
	}
	return &result, nil
}
