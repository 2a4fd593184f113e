// Manual does what the program in eino-acp's manual does: one whole answer, then a streamed one.
//
//	manual claude|codex|gemini|PROGRAM QUESTION QUESTION
//
// Like that program, it never closes the model.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	acpllm "acp-llm/eino"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: manual AGENT QUESTION QUESTION")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, agent, first, second string) error {
	command, isKnown := map[string][]string{
		"claude": acpllm.ClaudeCommand(),
		"codex":  acpllm.CodexCommand(),
		"gemini": acpllm.GeminiCommand(),
	}[agent]
	if !isKnown {
		command = []string{agent}
	}
	chat, err := acpllm.NewChatModel(ctx, &acpllm.Config{Command: command})
	if err != nil {
		return err
	}

	whole, err := chat.Generate(ctx, acpllm.UserMessages(first))
	if err != nil {
		return err
	}
	fmt.Println(whole.Content)

	pieces, err := chat.Stream(ctx, acpllm.UserMessages(second))
	if err != nil {
		return err
	}
	defer pieces.Close()
	for {
		piece, err := pieces.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		fmt.Print(piece.Content)
	}
}
